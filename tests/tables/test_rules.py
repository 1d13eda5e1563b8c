"""The six rules of docs/columns.md, on generated tables."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import margrave
from margrave import DataWarning, InputError, TableClassifier
from margrave.cli.main import run
from margrave.tables.large import survey
from tests.r_oracle import Fit, r_fits
from tests.tables.generated import IN_MEMORY, KINDS, WRITERS, as_a_database_gives_it, as_text, random_table
from tests.tables.support import dense

pytestmark = pytest.mark.filterwarnings("ignore::margrave.errors.DataWarning")

MODELS = [{}, {"model": "linear-svm"}, {"scorecard": True}, {"degree": 2}, {"model": "svm", "gamma": 0.1}]


def same(found, expected, name="", tolerance=1e-9):
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0, err_msg=name)


@pytest.mark.parametrize("seed", range(6))
def test_a_score_depends_on_the_row_and_the_model_alone(seed, tmp_path):
    """The exports are held to the same in tests/formats."""
    kinds = KINDS if seed == 0 else None
    model = TableClassifier(C=1, **MODELS[seed % 5]).fit(random_table(seed, kinds=kinds), "y")
    new = random_table(seed, 60, kinds).drop("y")
    expected = model.predict_proba(new)
    for name, convert in (IN_MEMORY | {"database": as_a_database_gives_it}).items():
        same(model.predict_proba(convert(new)), expected, name)
    same([model.predict_proba(row)[0] for row in new[:8].to_dicts()], expected[:8])

    margrave.save(model, tmp_path / "m")
    for name, write in WRITERS.items():
        write(new, tmp_path / name)
        assert run(["predict", str(tmp_path / "m"), str(tmp_path / name), "-o", str(tmp_path / "out.csv")]) == 0
        same(pl.read_csv(tmp_path / "out.csv")["p_1"], expected[:, 1], name, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_typo_changes_no_other_row(seed):
    def typed(frame):
        amounts = [None if amount is None else f"{round(amount):,}" for amount in frame["amount"]]
        days = frame["day"].dt.replace(day=1 + frame["day"].dt.day() % 12).dt.strftime("%m/%d/%Y")
        return as_text(frame).with_columns(amount=pl.Series(amounts), day=days)

    kinds, options = ["amount", "day", "flag", "zip"], margrave.ReadOptions(dates="mdy")
    model = TableClassifier(C=1).fit(typed(random_table(seed, kinds=kinds)), "y", read_options=options)
    new = typed(random_table(seed + 9, 5 * 3**seed, kinds))
    typos = pl.DataFrame({"amount": "40,00", "day": "25/01/2024", "flag": "maybe", "zip": "1234x", "y": "0"})
    with pytest.warns(DataWarning, match="amount: 1 .*'40,00'"):
        same(model.predict_proba(pl.concat([typos, new]))[1:], model.predict_proba(new))


@pytest.mark.parametrize("where", ["tail", "low tail", "code", "gap", "rare levels", "unreadable"])
@pytest.mark.parametrize("seed", range(2))
def test_no_signal_is_thrown_away(where, seed):
    def table(seed):
        random = np.random.default_rng(seed)
        marked, values = random.random(2000) < 0.04, np.round(random.normal(50, 10, 2000), 1)
        far = np.round(random.uniform(1e5, 1e7, 2000))
        odd = {"tail": far, "low tail": -far, "code": -999, "gap": "", "unreadable": "#REF!", "rare levels": far}
        usual = np.char.add("shop ", (values % 5 // 1).astype(str)) if where == "rare levels" else values.astype(str)
        cells = np.where(marked, np.asarray(odd[where]).astype(str), usual)
        y = random.random(2000) < np.where(marked, 0.9, 0.03)
        return random_table(seed, 2000, ["town", "flag"], signal=0).with_columns(x=cells, y=y), marked

    new, marked = table(seed + 9)
    chances = TableClassifier().fit(table(seed)[0], "y").predict_proba(new)[:, 1]
    assert np.quantile(chances[marked], 0.05) > 0.6 and chances[~marked].max() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_what_is_unreadable_or_left_out_is_counted(seed):
    random, frame = np.random.default_rng(seed), as_text(random_table(seed, kinds=["amount", "day", "town"], gaps=0))
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataWarning)
        model = TableClassifier(C=1).fit(frame, "y")
        model.predict(frame)
    counts = dict(zip(frame.columns, random.integers(2, 15, 4).tolist(), strict=True))
    for name, cell in zip(counts, ["12 or 13", "soon", "Atlantis", "?"], strict=True):
        frame[random.permutation(400)[: counts[name]].tolist(), name] = cell
    with pytest.warns(DataWarning) as scoring:
        model.predict(frame)
    with pytest.warns(DataWarning) as fitting:
        TableClassifier(C=1).fit(frame.with_columns(same=1), "y")
    for caught in (scoring, fitting):
        assert f"amount: {counts['amount']} unreadable and treated as missing ('12 or 13')" in str(caught[0].message)
        assert f"day: {counts['day']} unreadable" in str(caught[0].message)
    assert f"town: {counts['town']} with a level" in str(scoring[0].message)
    assert f"{counts['y']} rows with no label ('?')" in str(fitting[0].message)
    assert "same: left out" in str(fitting[0].message)
    with pytest.raises(InputError, match="'amount' should hold numbers"):
        model.predict(frame.with_columns(amount="town"))


def noise(design, seed):
    """A table whose labels nothing predicts, though a leak would let a model recall them; and its roles."""
    random = np.random.default_rng(seed)
    frame = random_table(seed, 400 if design in ("plain", "weights") else 100, ["amount", "town", "note"], signal=0)
    frame = frame.with_columns(user=np.char.add("u", random.integers(len(frame) // 2, size=len(frame)).astype(str)))
    if design == "plain":
        return frame, {}
    if design == "weights":
        return frame, {"sample_weight": np.where(frame["y"], 1, 20) * random.uniform(0.5, 2, len(frame))}
    frame = frame.with_row_index("person")[np.repeat(np.arange(100), random.integers(1, 8, 100))]
    if design == "copies":
        return frame.drop("person"), {}
    frame = frame.with_columns(rater=random.normal(size=len(frame)))
    if design == "vectors":
        return frame.drop("note", "person", "user").with_columns(v=random.normal(size=(100, 60))[frame["person"]]), {}
    return (frame.drop("note"), {"groups": "person"}) if design == "groups" else (frame.drop("person"), {})


@pytest.mark.parametrize("design", ["plain", "weights", "copies", "texts", "vectors", "groups"])
def test_on_noise_the_interval_of_the_auc_covers_a_half(design):
    found = []
    for seed in range(30):
        frame, roles = noise(design, seed)
        found.append(TableClassifier(C=10, refit=False).fit(frame, "y", **roles).result_.evaluation.measures["roc_auc"])
    # A true 95% interval misses more than 4 times in 30 with a chance of 1.6%.
    assert sum(not auc.low <= 0.5 <= auc.high for auc in found) <= 4
    assert np.mean([auc.value for auc in found]) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_the_model_depends_on_the_parsed_rows_alone(seed, tmp_path):
    frame = random_table(seed, 300, KINDS if seed == 0 else None, classes=3 if seed == 1 else 2)
    frame = pl.concat([frame, frame[:20]])

    def outcome(X):
        model = TableClassifier(**MODELS[seed] | ({"C": 1} if seed > 2 else {})).fit(X, "y")
        return [*model.predict_proba(frame).ravel(), model.result_.evaluation.log_loss]

    expected = outcome(frame)
    for turn, (name, form) in enumerate((IN_MEMORY | WRITERS).items()):
        if (turn + seed) % 2 and seed:
            continue
        shuffled = frame.sample(fraction=1, shuffle=True, seed=turn)
        if name in WRITERS:
            form(shuffled, tmp_path / name)
        same(outcome(tmp_path / name if name in WRITERS else form(shuffled)), expected, name, 1e-7)
    for part, rows in enumerate(frame.sort("y").iter_slices(70)):
        WRITERS["parquet"](rows, tmp_path / f"part{part}")
    same(outcome(f"{tmp_path}/part*"), expected, "parts", 1e-7)


@pytest.mark.parametrize("seed", range(2))
def test_a_large_table_gives_one_model_however_it_is_divided(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLED_ROWS", 600)
    monkeypatch.setattr(survey, "WHOLE_CELLS", 0)
    frame = random_table(
        seed, 2000, [["amount", "coded", "flag", "town", "day"], ["amount", "zip", "note", "clock", "vector"]][seed]
    )
    for name, size in (("csv", 900), ("parquet", 350), ("european.csv", 2000)):
        for part, rows in enumerate(frame.sample(fraction=1, shuffle=True, seed=size).iter_slices(size)):
            WRITERS[name](rows, tmp_path / f"{name}-{part}")
    sources = [frame, *(f"{tmp_path}/{name}-*" for name in ("csv", "parquet", "european.csv"))]
    first, *others = (TableClassifier(tol=1e-12).fit(source, "y") for source in sources)
    assert "on a sample of" in " ".join(first.result_.notes)
    for model, source in zip(others, sources[1:], strict=True):
        same(model.predict_proba(frame), first.predict_proba(frame), source, 1e-5)
        same(model.result_.evaluation.roc_auc, first.result_.evaluation.roc_auc, source, 1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_an_unpenalised_or_firth_fit_is_that_of_r(seed):
    random = np.random.default_rng(seed)
    frame = random_table(seed, 300, ["amount", "flag", "town", "coded"], signal=0.5).with_columns(
        pl.col("coded").replace(-9999, None),
        pl.col("flag").cast(pl.Int8),
        dose=np.append(random.normal(size=297), [60, 75, 90]),
    )
    roles = pl.DataFrame(
        {
            "n": random.integers(1, 5, 300),
            "w": random.uniform(1, 300, 300),
            "g": np.where(np.arange(300) % 30, random.integers(25, size=300), np.nan),
        }
    )
    formula = "y ~ amount + flag + relevel(factor(town), '{}') + coded + dose"
    fits = [
        ({"C": np.inf}, {}, {}),
        ({"C": np.inf}, {"sample_weight": "n"}, {"weights": "n"}),
        ({"C": np.inf, "robust": True}, {}, {"method": "HC0"}),
        ({"C": np.inf, "robust": True}, {"sample_weight": "w"}, {"method": "HC0", "weights": "w"}),
        ({"C": np.inf, "weight_type": "sampling"}, {"sample_weight": "n"}, {"method": "HC0", "weights": "n"}),
        ({"C": np.inf}, {"groups": "g"}, {"method": "cluster", "cluster": "g"}),
        ({"C": np.inf, "fit_intercept": False}, {}, {}),
        ({"firth": True}, {}, {"method": "logistf"}),
    ]
    written = as_text(frame, european=seed == 1, flags=("1", "0")) if seed else frame
    models = [
        TableClassifier(**settings).fit(written, "y", **{role: roles[name] for role, name in given.items()})
        for settings, given, _ in fits
    ]
    formula = formula.format(models[0].model_.encoder.used["town"].reference.replace("'", r"\'"))
    for model, answer in zip(
        models,
        r_fits(
            frame.hstack(roles), [Fit(formula + " - 1" * ("fit_intercept" in settings), **r) for settings, _, r in fits]
        ),
        strict=True,
    ):
        summary = model.model_.summary
        terms = {
            name if "factor" not in name else f"town = {name.rpartition(')')[2]}": term
            for name, term in answer.terms.items()
        }
        assert summary.rows == answer.rows < 300 and {line.term for line in summary.coefficients} == set(terms)
        for line in summary.coefficients:
            expected = terms[line.term]
            assert line.coef == pytest.approx(expected.coef, abs=1e-4 * expected.std_error), line.term
            assert (line.std_error, line.p_value) == pytest.approx((expected.std_error, expected.p_value), 1e-3, 1e-9)


@pytest.mark.parametrize(
    "settings", [{}, {"model": "linear-svm"}, {"C": np.inf}, {"degree": 2}, {"class_weight": "balanced"}]
)
@pytest.mark.parametrize("seed", range(2))
def test_the_table_of_coefficients_is_the_model_that_predicts(settings, seed):
    frame = random_table(seed, kinds=["amount", "coded", "flag", "town", "day"])
    model = TableClassifier(**{"C": 1} | settings).fit(frame, "y")
    encoder, coef = model.model_.encoder, {line.term: line.coef for line in model.model_.summary.coefficients}
    by_hand = coef["intercept"]
    for feature, values in zip(encoder.features, dense(encoder.encode(frame)).T, strict=True):
        by_hand += coef.get(feature.name, 0) * (values * feature.scale + feature.centre)
    same(by_hand, logit(model.predict_proba(frame)[:, 1]), tolerance=1e-5 if np.inf == model.C else 1e-7)
    assert ((by_hand > 0) == model.predict(frame)).all()


@pytest.mark.parametrize("settings", [*MODELS, {"model": "linear-svm", "recall": 0.95}])
def test_the_picture_and_the_points_are_of_the_model_that_predicts(settings):
    frame = random_table(3, 150, ["amount", "coded"], gaps=0).with_columns(pl.col("amount").log())
    model = TableClassifier(C=1, **settings).fit(frame.filter(pl.col("coded") > 0), "y")
    boundary = model.result_.training.boundary
    grid = pl.DataFrame(
        {"amount": np.tile(boundary.x, len(boundary.y)), "coded": np.repeat(boundary.y, len(boundary.x))}
    )
    assert (model.model_.classes[boundary.regions.ravel()] == model.predict(grid)).all()
    assert 0 < boundary.regions.mean() < 1
    if model.scorecard:
        scored = model.predict_frame(frame)
        same(scored["p_1"], expit(-np.log(50) - (scored["points"].to_numpy() - 600) / 20 * np.log(2)))


def test_weights_do_not_make_one_class_rare():
    """After negatives are sampled down, a user who is seen once is as likely to be of either class."""
    random = np.random.default_rng(0)
    y = random.random(3000) < 0.5
    frame = pl.DataFrame({"user": [f"u{k}" for k in random.integers(2500, size=3000)], "x": random.normal(size=3000)})
    model = TableClassifier().fit(frame, y, np.where(y, 1, 100))
    assert model.predict_proba({"user": "new", "x": 0})[0, 1] == pytest.approx(0.01, abs=0.005)
    assert roc_auc_score(y, model.predict_proba(frame.with_columns(user=pl.lit("new")))[:, 1]) < 0.55
