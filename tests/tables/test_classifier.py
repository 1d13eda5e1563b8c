import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

import margrave
from margrave import InputError, LeakWarning, TableClassifier
from margrave.tables.training import cautions, choosing, shortcuts

pytestmark = pytest.mark.filterwarnings("ignore::margrave.errors.LeakWarning", "ignore::margrave.errors.DataWarning")


def loans(rows=400, seed=0):
    random = np.random.default_rng(seed)
    income, age = random.normal(50_000, 15_000, rows), random.integers(20, 70, rows)
    home = random.choice(["own", "rent", "other"], rows, p=[0.3, 0.6, 0.1])
    risk = -(income - 50_000) / 8000 + 1.5 * (home == "other") - 1 + random.logistic(size=rows)
    return pl.DataFrame({"income": income, "age": age, "home": home, "outcome": np.where(risk > 0, "bad", "good")})


def circles():
    X, y = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    return pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})


def test_it_follows_scikit_learns_contract_when_the_positive_class_sorts_first():
    frame = pd.DataFrame(loans().to_dict(as_series=False))
    X, y = frame.drop(columns="outcome"), frame["outcome"]
    model = clone(TableClassifier(C=1.0)).fit(X, y)
    assert model.positive_ == "bad" and model.classes_.tolist() == ["bad", "good"]
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    assert roc_auc_score(y, model.decision_function(X)) > 0.8
    assert model.score(X, y) == (model.predict(X) == y).mean()
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X[X.columns[::-1]]) == model.predict_proba(X)).all()
    assert cross_val_score(model, X, y, cv=3, scoring="roc_auc").min() > 0.8
    assert GridSearchCV(model, {"C": [1e-6, 1.0]}, cv=2).fit(X, y).best_params_ == {"C": 1.0}


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array, sp.coo_matrix, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("labels", [[False, True], ["0", "1"], [2.0, 5.0]])
def test_any_container_and_label_type(convert, labels):
    codes = np.arange(100) % 2
    X, y = np.random.default_rng(0).normal(size=(100, 3)) + 5 * codes[:, None], np.array(labels)[codes]
    predicted = TableClassifier(C=10).fit(convert(X), y).predict(convert(X))
    assert predicted.dtype == y.dtype and (predicted == y).all()


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b"), ("category", "i"), (object, "i")])
def test_pandas_labels_keep_their_type(dtype, kind):
    y = pd.Series(np.arange(40) % 2).astype(dtype)
    assert TableClassifier(C=1).fit(np.linspace(0, 1, 40)[:, None], y).classes_.dtype.kind == kind


def test_a_class_without_weight_is_absent():
    frame = loans()
    model = TableClassifier(C=1).fit(frame, "home", frame["home"] != "own")
    assert model.classes_.tolist() == ["other", "rent"] and "a weight of 0" in model.result_.notes[0]


def test_the_test_rows_take_no_part_in_any_choice():
    frame = loans().with_row_index("day")
    late = pl.col("day") >= 320
    spoiled = frame.with_columns(
        income=pl.when(late).then(pl.col("income") * 7).otherwise("income"),
        outcome=pl.when(late).then(pl.col("outcome").shuffle(0)).otherwise("outcome"),
    )
    first, second = (TableClassifier(recall=0.9, refit=False).fit(f, "outcome", times="day") for f in (frame, spoiled))
    assert first.threshold_ == second.threshold_
    assert (first.predict_proba(frame) == second.predict_proba(frame)).all()
    assert first.result_.evaluation.rows == 80 and first.result_.evaluation.roc_auc > second.result_.evaluation.roc_auc


def test_the_saved_model_is_fitted_on_all_rows():
    kept, direct = (TableClassifier(C=1, test_size=share).fit(loans(), "outcome") for share in (0.2, 0))
    assert (kept.predict_proba(loans()) == direct.predict_proba(loans())).all()
    assert "all 400" in kept.result_.training.fitted_on and direct.result_.evaluation is None


def test_copies_under_new_ids_do_not_flatter_the_test():
    random = np.random.default_rng(0)
    noise = pl.DataFrame(random.normal(size=(150, 8))).with_columns(y=random.integers(2, size=150))
    result = TableClassifier("svm", C=100, gamma=5).fit(pl.concat([noise] * 4).with_row_index("id"), "y").result_
    assert result.evaluation.accuracy < 0.75
    assert any("or list, in 450 rows" in note for note in result.notes)


@pytest.mark.parametrize(
    ("column", "options", "kept"),
    [
        (pl.col("outcome") == "bad", {}, False),
        (pl.col("outcome").str.to_uppercase(), {}, False),
        (pl.col("outcome") == "bad", {"kinds": {"written_off": "category"}}, True),
        (pl.col("income") * (pl.col("outcome") == "bad"), {}, True),
        (pl.col("outcome").replace({"bad": "red", "good": "green"}), {}, True),
    ],
)
def test_a_copy_of_the_target_is_left_out_and_a_perfect_predictor_is_flagged(column, options, kept):
    with pytest.warns(LeakWarning, match="'written_off'"):
        result = TableClassifier(C=1, **options).fit(loans().with_columns(written_off=column), "outcome").result_
    assert "'written_off'" in result.warnings[0] and result.warnings[0] in str(result)
    assert ("written_off" in result.model.encoder.names) == (result.evaluation.accuracy > 0.95) == kept


def test_a_target_taken_from_the_frame_is_no_input():
    frame = loans()
    assert TableClassifier(C=1).fit(frame, frame["outcome"]).model_.encoder.names == ("income", "age", "home")


def test_an_array_of_another_width_is_refused():
    X = circles().to_numpy()
    with pytest.raises(InputError, match="3 features"):
        TableClassifier(C=1).fit(X[:, :2], X[:, 2]).predict(X)


def test_an_array_is_taken_in_the_order_of_feature_names_in(tmp_path):
    frame = circles().with_row_index("id")
    margrave.save(TableClassifier(C=1, degree=2).fit(frame, "y"), tmp_path / "m")
    model, X = margrave.load(tmp_path / "m"), frame.drop("y").to_numpy()
    assert model.feature_names_in_.tolist() == ["id", "a", "b"]
    assert (model.predict_proba(X) == model.predict_proba(frame)).all()
    assert not hasattr(TableClassifier(C=1).fit(X, frame["y"]), "feature_names_in_")
    assert not hasattr(TableClassifier(), "feature_names_in_")


def test_times_may_be_written_day_first():
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 4, 9), eager=True)
    frame = loans(100).with_columns(day=days, written=days.dt.strftime("%d/%m/%Y"))
    first, second = (
        TableClassifier(C=1, refit=False).fit(frame.drop(other), "outcome", times=name).predict_proba(frame)
        for name, other in (("day", "written"), ("written", "day"))
    )
    assert (first == second).all()


def test_an_id_that_repeats_points_to_groups():
    frame = loans().with_columns(customer_id=pl.int_range(400) // 4)
    assert "groups=" in " ".join(TableClassifier(C=1).fit(frame, "outcome").result_.notes)
    assert not TableClassifier(C=1).fit(frame, "outcome", groups="customer_id").result_.notes


def test_a_weight_is_a_number_of_copies():
    frame = loans(120).with_columns(w=np.random.default_rng(1).integers(4, size=120))
    copies = frame[np.repeat(np.arange(120), frame["w"])].drop("w")
    model = TableClassifier(C=1, test_size=0)
    weighted = clone(model).fit(frame, "outcome", "w").predict_proba(frame)
    np.testing.assert_allclose(weighted, model.fit(copies, "outcome").predict_proba(frame), atol=1e-4)


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_the_search_follows_the_unit_of_the_weights(model):
    small, large = (TableClassifier(model).fit(loans(), "outcome", np.full(400, unit)) for unit in (1e3, 1e6))
    assert small.result_.training.parameters["C"] == pytest.approx(1e3 * large.result_.training.parameters["C"])


def test_no_rows_give_no_predictions():
    frame = loans().with_columns(opened=(pl.date(2024, 1, 1) + pl.duration(days="age")).cast(pl.String))
    assert TableClassifier(C=1).fit(frame, "outcome").predict_proba(frame[:0]).shape == (0, 2)


def test_a_recall_target_holds_on_new_rows_and_is_saved(tmp_path):
    margrave.save(TableClassifier(recall=0.9, confidence=0.95).fit(loans(1000), "outcome"), tmp_path / "m")
    model = margrave.load(tmp_path / "m")
    assert model.threshold_ < 0.3 and 0.9 < model.evaluate(loans(5000, seed=1)).recall < 0.98


@pytest.mark.parametrize("settings", [{"model": "svm", "kernel": "poly", "C": 1}, {"degree": 2}, {"model": "auto"}])
def test_one_circle_inside_another(settings):
    result = TableClassifier(**settings).fit(circles(), "y").result_
    boundary = result.training.boundary
    assert result.evaluation.accuracy == 1
    cells = np.searchsorted(boundary.y, boundary.points[:, 1]), np.searchsorted(boundary.x, boundary.points[:, 0])
    assert (boundary.regions[cells] == boundary.codes).mean() > 0.99


def test_a_kernel_search_that_starts_on_a_sample(monkeypatch):
    monkeypatch.setattr(shortcuts, "ROUGH_SEARCH_ROWS", 60)
    result = TableClassifier("svm").fit(circles(), "y").result_
    assert result.evaluation.accuracy == 1 and len(result.training.tuning.Cs) == 3


def test_sigma_is_another_way_to_give_gamma():
    assert TableClassifier("svm", C=1, sigma=0.5).fit(circles(), "y").result_.training.parameters["gamma"] == 2


def test_a_large_kernel_fit_names_the_alternative(monkeypatch):
    monkeypatch.setattr(cautions, "_PRACTICAL_ROWS", 100)
    with pytest.warns(UserWarning, match="linear-svm"):
        TableClassifier("svm", C=1, gamma=1).fit(circles(), "y")


def test_auto_leaves_out_the_kernel_on_many_wide_rows(monkeypatch):
    monkeypatch.setattr(choosing, "PRACTICAL_WIDE_ROWS", 50)
    result = TableClassifier("auto", C=1).fit(sp.random(100, 400, 0.03, random_state=0), np.arange(100) % 2).result_
    assert [each.kind for each in result.training.candidates] == ["logistic", "linear-svm"]
    assert "auto did not try it" in result.notes[-1]


@pytest.mark.parametrize("model", ["logistic", "linear-svm", "svm", "auto"])
@pytest.mark.parametrize("labels", ["ab", "aabb", "aaaaaaaaab", "aaaaaaaaaabbbbbbbbbbc"])
def test_tiny_tables_and_rare_classes(model, labels):
    frame = pl.DataFrame({"x": np.arange(len(labels)) + 0.5, "y": list(labels)})
    fitted = TableClassifier(model).fit(frame, "y")
    assert fitted.classes_.tolist() == sorted(set(labels)) and fitted.result_.warnings
    np.testing.assert_allclose(fitted.predict_proba(frame).sum(axis=1), 1)


def test_several_targets():
    frame = loans().with_columns(old=pl.col("age") + 0.0 > 50, poor=pl.col("income") < 40_000).drop("outcome")
    model = TableClassifier(threshold=0.4).fit(frame, ["old", "poor"])
    assert model.predict_frame(frame).columns == ["prediction_old", "prediction_poor", "p_old", "p_poor"]
    assert (model.predict(frame) == (model.predict_proba(frame) >= 0.4)).all() and model.score(frame) > 0.95


def test_evaluation_names_unknown_labels_and_shifted_columns():
    model = TableClassifier(C=1).fit(loans(1000), "outcome")
    later = loans(seed=1).with_columns(pl.col("age") + 25)
    found = margrave.evaluate(model, later.drop("outcome"), ["pending"] * 10 + later["outcome"].to_list()[10:])
    assert found.rows == 390 and found.accuracy == model.score(later[10:])
    assert "'pending'" in " ".join(found.notes)
    assert [each.name for each in found.stability if each.verdict != "stable"] == ["age"]


def test_evaluation_on_the_training_rows_says_so():
    model = TableClassifier(C=1).fit(loans(), "outcome")
    assert "exactly as the training rows" in model.evaluate(loans()[::-1]).notes[-1]
    assert not model.evaluate(loans(seed=1)).notes


def test_a_list_of_texts_is_one_column():
    texts, y = [f"{'win cash now' if n % 2 else 'see you soon'} {n}" for n in range(60)], np.arange(60) % 2
    for X in (texts, pd.Series(texts, name="message")):
        assert TableClassifier(C=10).fit(X, y).predict(["win cash", "see you"]).tolist() == [1, 0]


def test_the_notebook_view():
    model = TableClassifier(C=1)
    assert "TableClassifier" in model._repr_html_()
    assert "income" in model.fit(loans(), "outcome")._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": 1}, 'gamma= needs model="svm"'),
        ({"model": "svm", "gamma": 1, "sigma": 1}, "together"),
        ({"recall": 95}, "at most 1"),
        ({"recall": 0.9, "threshold": 0.5}, "one goal"),
        ({"positive": "maybe"}, "'bad', 'good'"),
        ({"drop": ["salary"]}, "no column 'salary'"),
        ({"class_weight": {"ugly": 2}}, "'ugly'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        TableClassifier(**settings).fit(loans(), "outcome")


@pytest.mark.parametrize("scorecard", [False, True])
def test_full_width_letters_are_the_same_level(scorecard):
    frame = loans()
    wide = frame.with_columns(pl.col("home").replace({"own": "ＯＷＮ", "other": "ｏther"}))
    mixed = pl.concat([frame[:200], wide[200:]])
    clean, model = (TableClassifier(C=1, scorecard=scorecard).fit(rows, "outcome") for rows in (frame, mixed))
    np.testing.assert_allclose(model.predict_proba(frame), clean.predict_proba(frame), atol=1e-6)
    np.testing.assert_allclose(clean.predict_proba(wide), clean.predict_proba(frame))


@pytest.mark.parametrize(
    "check",
    [
        "check_n_features_in_after_fitting",
        "check_complex_data",
        "check_estimators_empty_data_messages",
        "check_non_transformer_estimators_n_iter",
        "check_fit2d_predict1d",
        "check_requires_y_none",
    ],
)
def test_scikit_learns_checks_of_bad_input(check):
    getattr(estimator_checks, check)("TableClassifier", TableClassifier(C=1))


@pytest.mark.parametrize("model", ["logistic", "linear-svm"])
def test_a_rough_search_on_wide_rows_still_ends_in_a_proved_fit(monkeypatch, model):
    monkeypatch.setattr(shortcuts, "_PRODUCTS_IN_A_DEAR_PASS", 0)
    y = np.arange(300) % 3
    X = sp.hstack([sp.random(300, 400, 0.03, random_state=0), sp.csr_array(np.eye(3)[y])]).tocsr()
    fitted = TableClassifier(model=model, refit=False).fit(X, y)
    assert len(fitted.result_.training.tuning.Cs) == 5 and fitted.result_.evaluation.accuracy == 1
    assert fitted.certificate_.gap <= 1e-6 and fitted.predict_proba(X)[np.arange(300), y].min() > 0.5


def test_a_column_that_spans_all_of_floating_point():
    frame = loans().with_columns(huge=(pl.col("age") - 45).sign() * 1e308)
    assert TableClassifier(C=1).fit(frame, "outcome").result_.evaluation.roc_auc > 0.8


def test_text_that_is_parsed_once_keeps_its_spelling_and_its_unreadable_cells():
    frame = loans().with_columns(opened=pl.date(2024, 1, 1) + pl.duration(days=pl.col("age") * 3))
    typed = frame.with_columns(
        income=pl.col("income").cast(pl.String).str.replace(".", ",", literal=True),
        opened=pl.col("opened").dt.strftime("%d/%m/%Y"),
        age=pl.col("age").cast(pl.String),
    )
    clean, model = (TableClassifier(C=1, refit=False).fit(rows, "outcome") for rows in (frame, typed))
    np.testing.assert_allclose(model.predict_proba(typed), clean.predict_proba(frame), atol=1e-9)
    assert [model.model_.encoder.used[name].spelling for name in ("income", "opened")] == [",", "dmy"]
    typed[0, "age"] = "#REF!"
    assert "1 unreadable" in TableClassifier(C=1).fit(typed, "outcome").result_.training.columns[1].detail


def test_the_targets_name_shows_that_a_row_of_numbers_is_the_header(tmp_path):
    rows = "".join(f"{n % 7},{n % 5},{n % 3},{'ab'[n % 2]}\n" for n in range(40))
    (tmp_path / "t").write_text("450,520,610,kind\n" + rows)
    assert TableClassifier(C=1).fit(tmp_path / "t", "kind").model_.encoder.names == ("450", "520", "610")


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", object])
def test_a_target_column_of_pandas_keeps_its_type(dtype):
    frame = loans().to_pandas()
    frame["outcome"] = (frame["outcome"] == "bad").astype(int).astype(dtype)
    for y in ("outcome", frame["outcome"]):
        assert (TableClassifier(C=1).fit(frame, y).predict(frame) == frame["outcome"].to_numpy()).mean() > 0.7


def test_tags_as_a_target_are_several_labels():
    frame = loans().drop("outcome")
    flags = frame.select(old=pl.col("age") > 50, poor=pl.col("income") < 40_000)
    cells = [
        ";".join(name for name in sorted(row, reverse=n % 2) if row[name]) for n, row in enumerate(flags.to_dicts())
    ]
    tagged = TableClassifier(C=1, kinds={"y": "tags"}).fit(frame.with_columns(y=pl.Series(cells)), "y")
    columns = TableClassifier(C=1).fit(frame.hstack(flags), ["old", "poor"])
    assert tagged.predict_frame(frame).equals(columns.predict_frame(frame))


def test_a_test_table_that_shares_groups_is_refused():
    frame = loans().with_columns(clinic=pl.int_range(400) // 20)
    assert (
        TableClassifier(C=1).fit(frame[:300], "outcome", groups="clinic", test=frame[300:]).result_.evaluation.rows
        == 100
    )
    with pytest.raises(InputError, match="share 1 group"):
        TableClassifier(C=1).fit(frame[:310], "outcome", groups="clinic", test=frame[310:])


def test_one_record_and_a_text_that_is_no_path():
    frame = loans().to_pandas()
    model = TableClassifier(C=1).fit(frame, "outcome")
    for record in (frame.iloc[3], frame.iloc[3].to_dict()):
        np.testing.assert_allclose(model.predict_proba(record), model.predict_proba(frame)[3:4])
    with pytest.raises(InputError, match=r"pass it in a list"):
        model.predict("win cash now")
    with pytest.raises(InputError, match="y=2 names no column"):
        TableClassifier().fit(frame, 2)


def test_a_shuffled_dask_frame_keeps_rows_with_their_labels():
    import dask.dataframe as dd

    frame = loans().to_pandas()
    lazy = dd.from_pandas(frame, 4).shuffle("age")
    expected = TableClassifier(C=1).fit(frame, "outcome").predict_proba(frame)
    for X, y in ((lazy, "outcome"), (lazy.drop(columns="outcome"), lazy["outcome"])):
        np.testing.assert_allclose(TableClassifier(C=1).fit(X, y).predict_proba(frame), expected)


@pytest.mark.parametrize("kind", ["reasons", "signed", "tag", "word"])
def test_a_leak_is_flagged_in_any_kind_of_column(kind):
    frame, random = loans(1000), np.random.default_rng(0)
    bad, pick = (frame["outcome"] == "bad").to_numpy(), random.integers(25, size=1000)
    cells = {
        "reasons": np.where(bad, np.char.add("reason", pick.astype(str)), ""),
        "signed": bad * random.normal(size=1000),
        "tag": [f"t{k % 5};u{k % 7}" + ";chargeback" * int(each) for k, each in zip(pick, bad, strict=True)],
        "word": [f"called about order {k} and" + " cancelled" * int(each) for k, each in enumerate(bad)],
    }
    with pytest.warns(LeakWarning, match="'after'"):
        TableClassifier(C=1).fit(frame.with_columns(after=pl.Series(cells[kind])), "outcome")


def test_a_time_split_says_that_test_rows_repeat_and_that_a_goal_is_missed():
    frame = pl.concat([loans(100)] * 3).with_row_index("at")
    result = TableClassifier(C=1).fit(frame, "outcome", times="at").result_
    assert "60 rows also occur among the training rows" in result.warnings[0] and "No split" not in str(result)
    drifting = loans(1000).with_row_index("at").with_columns(pl.col("income") + 50_000 * (pl.col("at") >= 800))
    assert "short of the goal" in str(TableClassifier(C=1, recall=0.9).fit(drifting, "outcome", times="at").result_)


def test_the_unit_of_the_weights_does_not_change_a_scorecard():
    weights = np.random.default_rng(0).uniform(1, 3, 400)
    small, large = (TableClassifier(scorecard=True).fit(loans(), "outcome", weights * unit) for unit in (1e-3, 1e3))
    np.testing.assert_allclose(small.predict_proba(loans()), large.predict_proba(loans()), atol=1e-4)


def test_a_fit_of_complete_rows_is_measured_on_complete_rows_and_a_blank_tick_box_is_an_answer():
    frame = loans().with_columns(
        pl.when(pl.col("age") < 55).then("income"), owner=pl.when(pl.col("home") == "own").then(pl.lit("Y"))
    )
    model = TableClassifier(C=np.inf, drop=["home"]).fit(frame, "outcome")
    found = model.evaluate(frame)
    assert found.rows == model.model_.summary.rows == (frame["age"] < 55).sum()
    assert {each.verdict for each in found.stability} == {"stable"}
    assert "owner is missing" in [line.term for line in model.model_.summary.coefficients]


def test_long_names_that_repeat_often_are_levels():
    stores = [f"Acme retail store no {n % 120}" for n in range(2400)]
    frame = pl.DataFrame(
        {"plain": stores, "declared": pl.Series([f"a{n % 5}|b{n % 7}" for n in range(2400)], dtype=pl.Categorical)}
    )
    model = TableClassifier(C=1).fit(frame, np.random.default_rng(0).integers(2, size=2400))
    assert [column.kind for column in model.model_.encoder.columns] == ["category", "category"]
