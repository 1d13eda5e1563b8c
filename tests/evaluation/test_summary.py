import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from scipy.optimize import linprog, minimize
from scipy.special import expit, softmax
from scipy.stats import chi2

from margrave import SVC, InputError, LinearSVC, LogisticRegression, SeparationWarning, TableClassifier, summarize


def unpenalised(X, y, sample_weight=None, *, parameters=None, **options):
    model = LogisticRegression(C=np.inf, **parameters or {}).fit(X, y, sample_weight)
    return summarize(model, X, y, sample_weight=sample_weight, **options)


def column(summary, name):
    return summary.table[name].to_numpy()


def draw(seed, rows=600, classes=2):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 3))
    chances = softmax(X @ rng.standard_normal((3, classes)) * 0.7, axis=1)
    return X, (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)


def assert_agrees(summary, reference):
    for name, expected in {"coef": reference.params, "std_error": reference.bse, "p_value": reference.pvalues}.items():
        assert column(summary, name) == pytest.approx(np.ravel(expected.T), rel=1e-6, abs=0), name
    bounds = summary.table.select("odds_ratio_low", "odds_ratio_high").to_numpy()
    assert bounds == pytest.approx(np.exp(np.asarray(reference.conf_int()).reshape(-1, 2)), rel=1e-6)
    assert (summary.deviance, summary.aic) == pytest.approx((-2 * reference.llf, reference.aic))


def test_birthwt(data):
    table = pd.read_csv(data / "birthwt.csv.gz")
    X = table.assign(race2=table.race == 2, race3=table.race == 3)
    X = X[["age", "lwt", "race2", "race3", "smoke", "ptl", "ht", "ui", "ftv"]]
    summary = unpenalised(X, table.low)
    assert summary.table["term"].to_list() == ["intercept", *X.columns]
    assert column(summary, "coef") == pytest.approx(
        [0.48062, -0.02955, -0.01542, 1.27226, 0.88050, 0.93885, 0.54334, 1.86330, 0.76765, 0.06530], abs=5e-6
    )
    assert column(summary, "std_error") == pytest.approx(
        [1.19689, 0.03703, 0.00692, 0.52736, 0.44078, 0.40215, 0.34540, 0.69753, 0.45932, 0.17239], rel=1e-3
    )
    assert (summary.deviance, summary.null_deviance, summary.aic) == pytest.approx((201.28, 234.67, 221.28), abs=0.005)


def test_default_through_the_table_layer(data):
    table = pl.read_csv(data / "islr_default.csv.gz")
    X, y = table.drop("default"), table["default"]
    summary = summarize(TableClassifier(model="logistic", C=np.inf).fit(X, y), X, y)
    assert column(summary, "coef") == pytest.approx([-10.87, -0.6468, 5.737e-3, 3.033e-6], rel=2e-4)
    assert column(summary, "std_error") == pytest.approx([0.4923, 0.2363, 2.319e-4, 8.203e-6], rel=1e-3)
    balance = summary.coefficients[2]
    assert (balance.term, balance.per) == ("balance", 100)
    assert balance.odds_ratio_per_step()[0] == pytest.approx(np.exp(0.5737), rel=1e-3)


def test_smarket(data):
    table = pd.read_csv(data / "islr_smarket.csv.gz")
    summary = unpenalised(table[["Lag1", "Lag2", "Lag3", "Lag4", "Lag5", "Volume"]], table.Direction)
    assert column(summary, "coef") == pytest.approx(
        [-0.126000, -0.073074, -0.042301, 0.011085, 0.009359, 0.010313, 0.135441], abs=1e-6
    )
    assert column(summary, "std_error") == pytest.approx(
        [0.240736, 0.050167, 0.050086, 0.049939, 0.049974, 0.049511, 0.158360], rel=1e-3
    )


def test_endometrial(data):
    table = pd.read_csv(data / "endometrial.csv.gz")
    X, y = table[["NV", "PI", "EH"]], table.HG
    with pytest.warns(SeparationWarning, match="NV"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    summary = summarize(model, X, y)
    assert summary.separated == ("NV",) and summary.coefficients[1].coef is None
    rest = sm.Logit(y[X.NV == 0], sm.add_constant(X[X.NV == 0][["PI", "EH"]])).fit(disp=0)
    assert column(summary, "coef")[[0, 2, 3]] == pytest.approx(rest.params.to_numpy())
    assert column(summary, "std_error")[[0, 2, 3]] == pytest.approx(rest.bse.to_numpy())

    for summary in summarize(model, X, y, firth=True), summarize(LogisticRegression(firth=True).fit(X, y), X, y):
        assert column(summary, "coef") == pytest.approx([3.77456, 2.92927, -0.03475, -2.60416], abs=1e-5)
        assert column(summary, "std_error") == pytest.approx([1.43901, 1.46497, 0.03789, 0.75363], abs=1e-5)
        # brglm2 publishes the errors of the plain information at the same estimate.
        Z = sm.add_constant(X).to_numpy()
        p = expit(Z @ column(summary, "coef"))
        plain = np.sqrt(np.diag(np.linalg.inv(Z.T * p * (1 - p) @ Z)))
        assert plain == pytest.approx([1.48869, 1.55076, 0.03958, 0.77602], abs=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_agrees_with_statsmodels(classes, robust, storage):
    X, y = draw(0, classes=classes)
    X[X < 0.3] = 0
    family = sm.Logit if classes == 2 else sm.MNLogit
    reference = family(y, sm.add_constant(X)).fit(disp=0, cov_type="HC0" if robust else "nonrobust")
    summary = unpenalised(storage(X), y, robust=robust)
    assert_agrees(summary, reference)
    assert (summary.bic, summary.lr_statistic) == pytest.approx((reference.bic, reference.llr))
    assert summary.lr_p_value == pytest.approx(reference.llr_pvalue, rel=1e-5, abs=0)


def test_without_an_intercept():
    X, y = draw(1)
    assert_agrees(unpenalised(X + 1, y, parameters={"fit_intercept": False}), sm.Logit(y, X + 1).fit(disp=0))


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"firth": True}])
def test_whole_weights_are_repeats(options):
    X, y = draw(2, rows=100)
    repeats = np.random.default_rng(2).integers(0, 4, 100)
    weighted = unpenalised(X, y, repeats, weight_type="frequency", **options)
    repeated = unpenalised(X.repeat(repeats, axis=0), y.repeat(repeats), **options)
    for name in ("coef", "std_error", "p_value", "coef_low"):
        assert column(weighted, name) == pytest.approx(column(repeated, name))
    assert (weighted.bic, weighted.lr_p_value) == pytest.approx((repeated.bic, repeated.lr_p_value))


def test_class_weights_get_robust_errors():
    X, y = draw(3)
    summary = unpenalised(X, y, parameters={"class_weight": {0: 1, 1: 5}})
    reference = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=1 + 4 * y).fit(cov_type="HC0")
    assert summary.robust and summary.aic is None
    assert column(summary, "std_error") == pytest.approx(reference.bse)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("options", [{}, {"robust": True}, {"firth": True}])
def test_units_and_offsets_change_no_test(storage, options):
    X, y = draw(4, rows=200)
    X, scale = np.round(X * 1024) / 1024, np.array([1e7, 1, 1e-9])
    plain, raw = unpenalised(X, y, **options), unpenalised(storage(X * scale + [1.7e9, 1e9, 0]), y, **options)
    for name in ("coef", "std_error", "coef_high"):
        assert column(raw, name)[1:] * scale == pytest.approx(column(plain, name)[1:])
    assert not np.isnan(raw.table.select(pl.selectors.float()).fill_null(0).to_numpy()).any()


def test_redundant_columns_are_named():
    r = np.random.RandomState(15)
    g, x = r.randint(3, size=300), r.randn(300)
    y = r.rand(300) < expit(x + g - 1)
    X = pd.DataFrame({"a": g == 0, "b": g == 1, "c": g == 2, "x": x, "always": 7.1})
    summary = unpenalised(X, y)
    assert summary.redundant == ("c", "always")
    assert "'a', 'b'" in summary.coefficients[3].note and "constant" in summary.coefficients[5].note
    assert (summary.deviance / 2, summary.coefficients[4].coef) == pytest.approx((160.360533, 1.17884), abs=1e-5)
    reference = sm.Logit(y, sm.add_constant(X[["a", "b", "x"]].astype(float))).fit(disp=0)
    assert summary.table["std_error"].drop_nulls().to_numpy() == pytest.approx(reference.bse.to_numpy())
    assert (summary.aic, summary.lr_df) == (pytest.approx(reference.aic), 3)


@pytest.mark.filterwarnings("ignore::margrave.SeparationWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
class TestSeparation:
    def test_by_a_combination_of_columns(self):
        X, y = draw(5, rows=2000)
        X = np.column_stack([X, X[:, 0]])
        X[:40, 3] += (2 * y[:40] - 1) * np.linspace(0.5, 2, 40)
        summary = unpenalised(X, y)
        assert summary.separated == ("x0", "x3")
        assert column(summary, "std_error")[[0, 2, 3]] == pytest.approx(
            sm.Logit(y[40:], sm.add_constant(X[40:, :3])).fit(disp=0).bse[[0, 2, 3]]
        )

    @pytest.mark.parametrize("seed", range(30))
    def test_agrees_with_a_linear_program(self, seed):
        classes = 2 + seed % 2
        X, y = draw(seed, rows=14 * classes, classes=classes)
        X[:, 2], y[:classes] = X[:, 2] > 0.8, range(classes)
        # The classes are separated when some direction lowers no row's margin over any class, and raises one.
        unit, Z = np.eye(classes)[:, 1:], sm.add_constant(X)
        margins = np.array(
            [np.kron(unit[label] - other, row) for row, label in zip(Z, y, strict=True) for other in unit]
        )
        gain = -linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun
        assert bool(unpenalised(sp.csr_array(X * [1e4, 1, 1e-4]), y).separated) == (gain > 1e-7)

    def test_complete(self):
        X, _ = draw(6, rows=200)
        summary = unpenalised(X, X[:, 1] > 0.2)
        assert "x1" in summary.separated and summary.table["coef"].null_count() == 4
        assert summary.deviance == pytest.approx(0, abs=1e-6)

    def test_of_one_class_among_three(self):
        X, y = draw(7, classes=3)
        X[:, 2] = (np.arange(len(y)) < 60) & (y != 2)
        summary = unpenalised(X, y)
        assert [(line.term, line.outcome) for line in summary.coefficients if line.coef is None] == [("x2", "2")]

    def test_an_outlier_is_not_separation(self):
        X, y = draw(8)
        expected = unpenalised(X[1:], y[1:])
        X[0] = 1e9 * (2 * y[0] - 1) * np.sign(expected.coefficients[1].coef), 0, 0
        assert column(unpenalised(X, y), "std_error") == pytest.approx(column(expected, "std_error"))

    @pytest.mark.parametrize("classes", [2, 3])
    def test_firth_intervals_lie_on_the_profile(self, classes):
        x = np.random.default_rng(9).standard_normal(30)
        y, Z = np.digitize(x, [0, 0.8][: classes - 1]), sm.add_constant(x)

        def objective(point):
            p = softmax(np.column_stack([np.zeros(30), Z @ point.reshape(-1, 2).T]), axis=1)
            spread = p[:, 1:, None] * (np.eye(classes - 1) - p[:, None, 1:])
            information = np.einsum("ikl,ia,ib->kalb", spread, Z, Z).reshape(len(point), -1)
            return -np.log(p[np.arange(30), y]).sum() - np.linalg.slogdet(information)[1] / 2

        def statistic(slope):
            rest = np.delete(best, 1)
            for held in np.linspace(best[1], slope, 12):  # along the ridge that leads from the estimate
                rest = minimize(lambda rest, held=held: objective(np.insert(rest, 1, held)), rest).x
            return 2 * (objective(np.insert(rest, 1, slope)) - objective(best))

        summary = unpenalised(x[:, None], y, firth=True)
        best, slope = column(summary, "coef"), summary.coefficients[1]
        assert minimize(objective, best).fun == pytest.approx(objective(best), abs=1e-9)
        assert [statistic(slope.coef_low), statistic(slope.coef_high)] == pytest.approx([chi2.isf(0.05, 1)] * 2, 1e-5)
        assert slope.p_value == pytest.approx(chi2.sf(statistic(0), 1), rel=1e-4)


@pytest.mark.parametrize(("model", "advice"), [(LogisticRegression(), "C=inf"), (LinearSVC(), "not log-odds")])
def test_a_penalised_fit_gets_no_tests(model, advice):
    X, y = draw(10)
    summary = summarize(model.fit(X, y), X, y)
    assert column(summary, "coef") == pytest.approx(np.append(model.intercept_, model.coef_))
    assert summary.table["p_value"].null_count() == summary.table["std_error"].null_count() == 4
    assert summary.aic is None and advice in summary.notes[0] and advice in str(summary)


def test_levels_are_compared_with_the_most_common():
    rng = np.random.default_rng(11)
    X = pd.DataFrame(
        {"home": rng.choice(["own", "rent", "other"], 800, p=[0.2, 0.6, 0.2]), "age": rng.normal(40, 9, 800)}
    )
    y = rng.random(800) < expit((X.age - 40) / 9 - (X.home == "own"))
    model = TableClassifier(model="logistic", C=0.1).fit(X, y)
    coef = {line.term: line.coef for line in summarize(model, X, y).coefficients}
    rows = pd.DataFrame({"home": ["rent", "own", "rent"], "age": [40.0, 40.0, 41.0]})
    base, owner, older = model.decision_function(rows)
    assert [value for term, value in coef.items() if "own" in term] == pytest.approx([owner - base])
    assert (coef["age"], coef["intercept"]) == pytest.approx((older - base, base - 40 * coef["age"]))


def test_each_label_has_a_table():
    X, y = draw(12)
    Y = np.column_stack([y, draw(13)[1]])
    summary = unpenalised(X, Y)
    assert column(summary, "p_value")[4:] == pytest.approx(column(unpenalised(X, Y[:, 1]), "p_value"))


def test_other_rows_are_not_passed_off_as_the_model():
    X, y = draw(14)
    summary = summarize(LogisticRegression(C=np.inf).fit(X[:100], y[:100]), X[100:], y[100:])
    assert "describes a new fit" in summary.notes[0]
    assert_agrees(summary, sm.Logit(y[100:], sm.add_constant(X[100:])).fit(disp=0))


def test_what_cannot_be_summarised_says_why():
    X, y = draw(15, rows=50)
    for model, options, cause in [
        (LogisticRegression(), {}, "fitted"),
        (SVC().fit(X, y), {}, "kernel SVM"),
        (LinearSVC().fit(X, y), {"firth": True}, "is an SVM"),
        (LogisticRegression().fit(X, y), {"firth": True, "robust": True}, "no robust errors"),
    ]:
        with pytest.raises(InputError, match=cause):
            summarize(model, X, y, **options)
    wide = sp.random_array((50, 4000), density=0.01, rng=0, format="csr")
    with pytest.raises(InputError, match="at most 3,000"):
        summarize(LogisticRegression().fit(wide, y), wide, y, firth=True)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_a_sample_of_many_rows_neither_hides_nor_invents_redundancy(storage):
    X, y = draw(3, rows=12_000)
    unsampled = np.arange(len(y)) % 12 == 5
    for columns in (X, np.column_stack([X, unsampled])):
        assert_agrees(unpenalised(storage(columns), y), sm.Logit(y, sm.add_constant(columns)).fit(disp=False))
    assert unpenalised(storage(np.column_stack([X, X[:, 0] - X[:, 1]])), y).redundant == ("x3",)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_calibrated_svm_is_described_as_it_predicts(classes):
    X, y = draw(16, rows=200, classes=classes)
    model = LinearSVC(probability=True, class_weight={0: 4}).fit(X, y)
    summary = summarize(model, X, y)
    scores, raw = (sm.add_constant(X) @ column(summary, name).reshape(-1, 4).T for name in ("coef", "machine_coef"))
    assert np.squeeze(scores) == pytest.approx(model.decision_function(X))
    assert np.array_equal(scores[:, 0] > 0 if classes == 2 else scores.argmax(axis=1), model.predict(X))
    assert raw == pytest.approx(model.scorer_.machine.scores(X)) and "uncalibrated machine" in str(summary)
    for other in LinearSVC(), LogisticRegression():
        assert "machine_coef" not in summarize(other.fit(X, y), X, y).table.columns
