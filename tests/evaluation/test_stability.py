import numpy as np
import pytest

from margrave.evaluation.stability import bin_counts, distribution, stability_from_counts


def stability(name, reference, values):
    return stability_from_counts(name, reference, bin_counts(reference, values))


def test_the_index_of_known_shares():
    result = stability("home", distribution(["own"] * 500 + ["rent"] * 500), ["own"] * 800 + ["rent"] * 200)
    assert result.index == pytest.approx(0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5))
    assert (result.bins, result.verdict) == (("own", "rent"), "large shift")


@pytest.mark.parametrize(("shift", "verdict"), [(0, "stable"), (0.4, "moderate shift"), (1, "large shift")])
def test_a_shifted_number(shift, verdict):
    rng = np.random.default_rng(0)
    reference = distribution(rng.standard_normal(20_000))
    assert reference.shares == pytest.approx([0.1] * 10 + [0])
    assert stability("age", reference, rng.standard_normal(20_000) + shift).verdict == verdict


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (np.arange(1000.0), np.where(np.arange(1000) % 3, np.arange(1000.0), np.nan)),
        (["a", "b"] * 500, ["a", "new", None, "b"] * 250),
        ([0] * 50 + [1] * 950, [0] * 500 + [1] * 500),
        ([0] * 950 + [1] * 50, [0] * 500 + [1] * 500),
        ([np.nan] * 100, np.arange(100.0)),
    ],
)
def test_gaps_new_levels_and_rare_flags_are_seen(before, after):
    result = stability("column", distribution(before), after)
    assert np.isfinite(result.index) and result.verdict == "large shift"


def test_weights_are_repeats_and_chunks_add_up():
    rng = np.random.default_rng(1)
    values, repeats = rng.standard_normal(500), rng.integers(0, 4, 500)
    reference = distribution(values, repeats.astype(float))
    assert reference.edges == pytest.approx(distribution(values.repeat(repeats)).edges)
    counts = bin_counts(reference, values[:100]) + bin_counts(reference, values[100:])
    assert stability_from_counts("x", reference, counts).index == pytest.approx(stability("x", reference, values).index)
