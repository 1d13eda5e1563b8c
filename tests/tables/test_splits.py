import numpy as np
import pytest
import scipy.sparse as sp

from margrave.tables.columns.column import Parsed
from margrave.tables.examples import Examples
from margrave.tables.findings import Findings
from margrave.tables.training.splits import RandomSplitter, TimeSplitter
from margrave.tables.training.units import Copies, mixed, units_of


def splitter_of(codes, keys=None, groups=None):
    """Rows with equal keys are equal in each of three columns. Keys may also be the columns themselves."""
    keys = np.arange(len(codes)) if keys is None else keys
    columns = [keys] * 3 if keys.ndim == 1 else keys.T
    X = Parsed({f"x{k}": column.astype(float) for k, column in enumerate(columns)}, len(codes))
    rows = Examples(X, codes, groups=None if groups is None else groups.astype(np.uint64) + 1)
    return RandomSplitter(codes, units_of(rows, *Copies.of(rows), Findings()), mixed(np.arange(len(codes))))


def assert_undivided(splitter, *families):
    test = splitter.test_rows(0.2)
    training = np.flatnonzero(~test)
    folds = splitter.folds(training, 5)
    assert 0.1 < test.mean() < 0.3 and len(folds) == 5
    for family in families:
        assert not set(family[test]) & set(family[training])
        for inside, outside in folds:
            assert not set(family[training][inside]) & set(family[training][outside])


def test_each_class_is_held_out_in_proportion_even_when_sorted():
    codes = np.repeat([0, 1, 2], [900, 80, 20])
    splitter = splitter_of(codes)
    test = splitter.test_rows(0.2)
    assert np.bincount(codes[test]).tolist() == [180, 16, 4]
    folds = splitter.folds(np.flatnonzero(~test), 4)
    assert [np.bincount(codes[~test][held]).tolist() for _, held in folds] == [[180, 16, 4]] * 4
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(800))


def test_duplicates_and_groups_are_never_divided():
    random = np.random.default_rng(0)
    codes, groups = random.integers(2, size=2000), random.integers(400, size=2000)
    assert_undivided(splitter_of(codes, keys := random.integers(600, size=2000)), keys)
    keys = np.append(np.arange(1950), np.arange(50))
    assert_undivided(splitter_of(codes, keys, groups), keys, groups)


def test_a_few_patterns_are_not_treated_as_copies():
    random = np.random.default_rng(0)
    keys = random.integers(4, size=400)
    assert set(keys[splitter_of(keys % 2, keys).test_rows(0.2)]) == {0, 1, 2, 3}


def test_many_rows_to_a_pattern_are_copies_only_if_they_share_their_label():
    random = np.random.default_rng(0)
    keys, rates = random.integers(100, size=20_000), random.uniform(0, 0.1, 100)
    by_chance = (random.random(len(keys)) < rates[keys]).astype(int)
    digits = np.column_stack(divmod(keys, 10))
    assert len(set(keys[splitter_of(by_chance, digits).test_rows(0.2)])) == 100
    assert_undivided(splitter_of(keys % 2, digits), keys)


def test_a_large_block_of_equal_rows_is_divided_so_each_class_keeps_its_share():
    keys, codes = np.maximum(np.arange(4000), 3000), (np.arange(4000) % 15 == 0).astype(int)
    keys = np.where(np.arange(4000) < 3000, 0, keys)
    test = splitter_of(codes, keys).test_rows(0.2)
    assert np.bincount(codes[test]) / np.bincount(codes) == pytest.approx([0.2, 0.2], abs=0.01)


def test_chance_twins_do_not_chain_groups_together():
    random = np.random.default_rng(0)
    columns, groups = random.integers(8, size=(3000, 3)), np.arange(3000) // 100
    assert_undivided(splitter_of(random.integers(2, size=3000), columns, groups), groups)


def test_time_splits_only_look_forward():
    random = np.random.default_rng(0)
    times = random.integers(100, size=1000).astype(float)
    splitter = TimeSplitter(random.integers(2, size=1000), times)
    test = splitter.test_rows(0.2)
    assert times[~test].max() < times[test].min() and test.mean() == pytest.approx(0.2, abs=0.02)
    folds = splitter.folds(np.flatnonzero(~test), 5)
    assert len(folds) == 5 and all(times[~test][a].max() < times[~test][b].min() for a, b in folds)


def test_a_class_of_one_row_is_always_trained_on():
    codes = np.repeat([0, 1, 2], [50, 50, 1])
    splitter = splitter_of(codes)
    assert not splitter.test_rows(0.2)[100]
    assert [100 in train for train, _ in splitter.folds(np.arange(101), 5)] == [True] * 5


def test_sparse_rows_that_are_merely_close_are_no_copies():
    X = sp.csr_matrix(np.random.default_rng(0).integers(480, 490, size=(3000, 200)).astype(float))
    rows = Examples(sp.vstack([X, X[:7]], format="csr"), np.zeros(3007, int))
    assert len(set(units_of(rows, *Copies.of(rows), Findings()))) == 3000
