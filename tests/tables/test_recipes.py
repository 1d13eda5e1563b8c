import tomllib

import numpy as np
import polars as pl
import pytest

import margrave
from margrave import InputError, TableClassifier
from margrave.cli.main import run
from tests.tables.generated import KINDS, WRITERS, random_table

pytestmark = pytest.mark.filterwarnings("ignore::margrave.errors.DataWarning")

OPTIONS = [
    "",
    "--model linear-svm --recall 0.9 --seed 3 --drop town",
    "--scorecard --special coded=-9999,40 --base-score 500",
    "--scorecard --precision 0.7 --class-weight balanced",
    "--C inf --drop note,tags,vector,clock --weight n --robust",
    "--degree 2 --positive 0 --category coded --no-refit --group n",
    "--model svm --C 1 --gamma 0.05 --time when",
]


@pytest.mark.parametrize("options", OPTIONS)
def test_a_saved_recipe_repeats_the_fit(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    frame = random_table(0, 600, KINDS).with_columns(n=random.integers(1, 40, 600), when=random.normal(size=600))
    WRITERS["european.csv" if "--time" not in options else "csv"](frame, "t.csv")
    assert run(["fit", "t.csv", "--target", "y", *options.split(), "--save-recipe", "r.toml", "-o", "first"]) == 0
    assert run(["fit", "t.csv", "--recipe", "r.toml", "--save-recipe", "again.toml", "-o", "second"]) == 0
    first, second = margrave.load("first"), margrave.load("second")
    in_python = TableClassifier(recipe="r.toml").fit("t.csv")
    for model in (second, in_python):
        np.testing.assert_allclose(model.predict_proba(frame), first.predict_proba(frame), atol=1e-9)
        assert model.threshold_ == pytest.approx(first.threshold_) and model.positive_ == first.positive_
    assert tomllib.loads(in_python.recipe_) == tomllib.loads((tmp_path / "r.toml").read_text("utf-8"))


def fitted(tmp_path, text, **settings):
    (tmp_path / "r.toml").write_text(text, "utf-8")
    frame = random_table(0, 1500, ["amount", "coded", "town", "zip"])
    return TableClassifier(recipe=tmp_path / "r.toml", **settings).fit(frame)


def test_what_a_recipe_says_holds_and_the_rest_is_learned(tmp_path):
    text = 'target = "y"\n[columns.town]\nreference = "oslo"\n[columns.zip]\nkind = "ignore"\n[settings]\nC = inf\n'
    terms = [line.term for line in fitted(tmp_path, text).model_.summary.coefficients]
    assert {"amount", "town = 北京"} <= set(terms) and "town = Oslo" not in terms and "zip" not in " ".join(terms)
    assert fitted(tmp_path, text, C=2).result_.training.parameters["C"] == 2


def test_edited_bins_are_the_cards_bins(tmp_path):
    text = """target = "y"
    [settings]
    scorecard = true
    [columns]
    amount.cuts = [2000, 5000]
    town.groups = [["Oslo", "São Paulo"], ["New York"]]
    """
    card = fitted(tmp_path, text).model_.points_table()
    assert card.filter(column="amount")["bin"].to_list() == [
        "under 2000",
        "2000 to under 5000",
        "5000 and over",
        "missing",
    ]
    assert card.filter(column="town")["bin"].to_list() == ["Oslo, São Paulo", "New York", "any other", "missing"]


def test_any_name_or_level_stays_text(tmp_path):
    names = ['a"]\n[settings]', "*", "x.y = 1 # z", "价格"]
    frame = random_table(0, kinds=["amount", "town", "flag", "day"])
    frame = frame.with_columns(pl.col("town") + '"\n# \\').rename(dict(zip(frame.columns, names, strict=False)))
    model = TableClassifier(scorecard=True).fit(frame, "y")
    model.save_recipe(tmp_path / "r.toml")
    again = TableClassifier(recipe=tmp_path / "r.toml").fit(frame)
    np.testing.assert_allclose(again.predict_proba(frame), model.predict_proba(frame))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[columns.amount]\nkind = number", "line 4"),
        ('[columns.amount]\nkind = "numeric"', "Line 4 .*columns.amount.kind: It must be one of number"),
        ("[columns.amount]\nspecal = [1]", "Line 4 .*columns.amount.specal: .*Did you mean 'special'"),
        ('[columns.amount]\nspecial = [\n1,\n"x"]', "Line 4 .*columns.amount.special: It must be a list of numbers"),
        ("[columns.amount]\ncuts = [1, 2]", "Line 4 .*columns.amount.cuts: Only a scorecard"),
        ('[columns.amount]\nterms = ["words"]', "Line 4 .*columns.amount.terms"),
        ('[columns.amonut]\nkind = "number"', "Line 3 .*columns.amonut: .*Did you mean 'amount'"),
        ('[columns.town]\nreference = "Rome"', "Line 4 .*columns.town.reference: .*no level 'Rome'"),
        ('[columns.town]\nkind = "date"', "Line 4 .*columns.town.kind: .*no cell"),
        ("[settings]\nC = -1", "Line 4 .*settings.C: "),
        ('[settings]\nrecipe = "r.toml"', "Line 4 .*settings.recipe: There is no such key"),
        ("[settings]\ngamma = 1", "Line 4 .*settings.gamma: "),
        ('[settings]\npositive = "maybe"', "Line 4 .*settings.positive: "),
        ('[reading]\ndecimal = ";"', "Line 4 .*reading.decimal: "),
        ('weight = "mass"', "Line 3 .*weight: There is no column 'mass'"),
        ("columns = 3", "Line 3 .*columns: It must be a table"),
    ],
)
def test_a_bad_recipe_gets_its_line_and_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        fitted(tmp_path, f'# Mine\ntarget = "y"\n{text}\n')


def saved(tmp_path, **settings):
    frame = random_table(0, 2500, ["amount", "coded", "town", "zip"])
    TableClassifier(**settings).fit(frame, "y").save_recipe(tmp_path / "saved.toml")
    return (tmp_path / "saved.toml").read_text("utf-8")


@pytest.mark.parametrize("scorecard", [False, True])
def test_changing_only_the_kind_leaves_a_column_out(tmp_path, scorecard):
    text = saved(tmp_path, scorecard=scorecard).replace('kind = "number"', 'kind = "ignore"')
    assert fitted(tmp_path, text).model_.encoder.names == ("town", "zip")


def test_an_option_replaces_the_goal_or_the_terms_that_it_outdates(tmp_path):
    assert fitted(tmp_path, saved(tmp_path, threshold=0.9), recall=0.9).threshold_ < 0.5
    textbook = fitted(tmp_path, saved(tmp_path), C=np.inf)
    assert textbook.model_.encoder.used["amount"].terms == ("line",) and "learned again" in str(textbook.result_)


def test_a_mistyped_level_in_a_group_is_named(tmp_path):
    text = 'target = "y"\nsettings.scorecard = true\ncolumns.town.groups = [["Osloo"], ["New York"]]'
    with pytest.warns(margrave.DataWarning, match="groups 'Osloo'.*Did you mean 'Oslo'"):
        fitted(tmp_path, text)
