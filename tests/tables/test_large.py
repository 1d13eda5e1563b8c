import numpy as np
import polars as pl
import pytest

from benchmarks.clicks import write_clicks
from margrave import InputError, LinearSVC, LogisticRegression, TableClassifier
from margrave.tables.large import stores, survey

pytestmark = pytest.mark.filterwarnings("ignore::margrave.errors.DataWarning")


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLED_ROWS", 3000)
    monkeypatch.setattr(survey, "WHOLE_CELLS", 0)
    monkeypatch.setattr(stores, "_ENTRIES_A_BLOCK", 30_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A log as Parquet; and as CSV sorted by class, with an empty file and two unlabelled rows."""
    folder = tmp_path_factory.mktemp("clicks")
    write_clicks(folder, rows=8000, rows_per_file=3000)
    log = pl.read_parquet(folder / "*.parquet").sort("clicked")
    for number, part in enumerate([log[:0], log[:7000], log[7000:], log[:2].with_columns(clicked=None)]):
        part.write_csv(folder / f"{number}.csv")
    return folder


def assert_solved_on_all_rows(model, folder, estimator):
    log = pl.read_parquet(folder / "*.parquet")
    direct = estimator.fit(model.model_.encoder.encode(log), log["clicked"].to_numpy())
    assert model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(direct.certificate_.objective, rel=2e-6)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_out_of_core_reaches_the_optimum_of_all_rows(folder, suffix):
    model = TableClassifier(C=0.1).fit(f"{folder}/*.{suffix}", "clicked")
    assert_solved_on_all_rows(model, folder, LogisticRegression(C=0.1))
    result = model.result_
    assert result.training.rows + result.evaluation.rows == 8000 and result.evaluation.roc_auc > 0.55
    assert result.evaluation.rows == pytest.approx(1600, abs=120)
    assert "hashed" in result.training.columns[0].detail
    assert ("Left out 2 rows with no label." in result.notes) == (suffix == "csv")
    assert len(model.predict(f"{folder}/*.parquet")) == 8000


def test_an_svm_is_calibrated_and_its_threshold_chosen_on_rows_held_out(folder):
    model = TableClassifier("linear-svm", recall=0.8).fit(f"{folder}/*.parquet", "clicked", groups="user")
    assert_solved_on_all_rows(model, folder, LinearSVC(C=model.result_.training.parameters["C"]))
    assert 0.65 < model.result_.evaluation.recall < 0.92
    rate = pl.read_parquet(folder / "*.parquet")["clicked"].mean()
    assert model.predict_proba(f"{folder}/*.parquet")[:, 1].mean() == pytest.approx(rate, abs=0.02)


def test_a_cluster_gives_the_same_model(folder, cluster):
    pattern = f"{folder}/*.csv"
    here = TableClassifier(C=0.1).fit(pattern, "clicked")
    there = TableClassifier(C=0.1).fit(pattern, "clicked", scheduler=cluster.scheduler.address)
    np.testing.assert_allclose(there.predict_proba(pattern), here.predict_proba(pattern), atol=1e-3)
    assert there.result_.notes == here.result_.notes


def test_what_needs_memory_is_refused(folder):
    with pytest.raises(InputError, match="scorecard=True needs the rows in memory"):
        TableClassifier(scorecard=True).fit(f"{folder}/*.parquet", "clicked")
