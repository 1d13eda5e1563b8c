import os
import re
import shutil
from html.parser import HTMLParser

import matplotlib
import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from margrave import TableClassifier, choose_threshold, evaluate, summarize
from margrave.report import numbers
from margrave.report.html import html_report
from margrave.report.sentences import overfitting
from margrave.tables.assessment import assess
from margrave.tables.result import Tuning

MARKUP = "</script><b id=x>'\"&{{7*7}}"
DOLLARS = r"收入 $a_\b$ --><i>"


def loans(rows=600, seed=0, older=0):
    rng = np.random.default_rng(seed)
    age, income = rng.normal(40 + older, 9, rows), rng.normal(9000, 2000, rows)
    home = rng.choice(["自有", "租房", MARKUP], rows)
    risk = (40 - age) / 9 + (9000 - income) / 2000 + (home == "租房") - 1
    late = np.where(rng.random(rows) < expit(risk), "是", "否")
    return pl.DataFrame({"年龄": age, DOLLARS: income, "住房": home, "违约": late})


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)
        self.sections = [attributes["id"] for tag, attributes in self.tags if tag == "section"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def fitted():
    return TableClassifier(C=np.inf, positive="是", recall=0.8).fit(loans(), "违约")


@pytest.fixture(scope="module")
def plane():
    table = loans(200).drop("住房").with_columns(pl.col("违约").replace("是", MARKUP))
    return TableClassifier(model="svm", positive=MARKUP).fit(table, "违约")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens markup as a file. The page must raise no error and fetch nothing."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("console", trouble.append)
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def show(markup):
        (tmp_path / "page.html").write_text(markup, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    page.close()
    assert not trouble


def test_a_fit_report_leads_with_plain_words(fitted):
    markup = html_report(fitted.result_)
    page = Page(markup)
    assert " ".join(page.sections) == "summary confusion decision curves measures training features regression data"
    assert f"finds {fitted.result_.evaluation.recall:.1%} of the “是” rows" in page.text
    assert "Recall of at least 80%" in page.text and "per 1,000" in page.text
    assert not re.search(r"\b(nan|None)\b", page.text)
    assert len(markup) < 250_000 and markup == html_report(fitted.result_)


def test_an_evaluation_report_shows_drift(fitted):
    page = Page(html_report(assess(fitted.model_, loans(seed=1, older=12))))
    assert "stability" in page.sections and "training" not in page.sections
    assert "large shift" in page.text and re.search("differ from the training data in .*年龄", page.text)


def test_a_scorecard_lists_its_points():
    model = TableClassifier(scorecard=True, positive="是").fit(loans(), "违约")
    text = Page(html_report(model.result_)).text
    for bin, points in model.model_.points_table().select("bin", "points").rows():
        assert bin in text and f"{points:.1f}" in text


@pytest.mark.parametrize("target", ["住房", ["old", "late"]])
def test_each_class_and_label_gets_a_row(target):
    table = loans(300).with_columns(old=pl.col("年龄") > 45, late=pl.col("违约") == "是").drop("违约")
    model = TableClassifier().fit(table, target)
    page = Page(html_report(model.result_))
    assert ("table", {"id": "classes"}) in page.tags and "overfitting" in page.text
    assert all(name in page.text for name in model.model_.class_names)


def test_a_model_too_small_to_test_says_so():
    model = TableClassifier().fit(pl.DataFrame({"x": [1.5, 2.5, 3.5], "y": ["a", "b", "b"]}), "y")
    assert "has not been tested" in Page(html_report(model.result_)).text


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        ([0, 1, 1], [0.2, 0.2, 0.2]),
        ([0, 0, 0], [0.1, 0.2, 0.7]),
        ([0, 1, 1], [-3.0, 1e30, 2.0]),
        (["a", "b", "c"], ["a", "a", "d"]),
        ([[0, 1], [0, 0]], [[0.3, 0.9], [0.6, 0.1]]),
        (np.arange(30), np.eye(30)),
    ],
)
def test_degenerate_results_show_no_nan(labels, scores):
    markup = html_report(evaluate(labels, scores, sample_weight=np.linspace(0.5, 1, len(labels))))
    assert "measures" in Page(markup).sections and not re.search(r"\b(nan|NaN|None)\b", markup)


def test_the_callers_matplotlib_settings_play_no_part(plane):
    expected = html_report(plane.result_)
    with matplotlib.rc_context({"text.usetex": True, "lines.marker": "x"}):
        assert html_report(plane.result_) == expected
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.parametrize(("validation", "verdict"), [(0.31, "No sign"), (0.4, "Slight"), (0.6, "Marked")])
def test_the_word_on_overfitting(validation, verdict):
    tuning = Tuning("neg_log_loss", np.ones(1), np.array([[-0.3]]), np.array([[-validation]]), 0)
    assert overfitting(tuning)[0].startswith(verdict)


def test_rounding_never_claims_perfection():
    assert [numbers.percent(share) for share in (0, 1e-5, 0.99999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


def test_the_slider_shows_what_another_threshold_would_do(show):
    rng = np.random.default_rng(0)
    scores = rng.random(5000).round(3)
    y = rng.random(5000) < scores
    page = show(html_report(evaluate(y, scores, threshold=0.3)))

    def assert_shows(threshold):
        expected = evaluate(y, scores, threshold=threshold)
        cells = [int(page.inner_text(f"#{cell}").replace(",", "")) for cell in ("tn", "fp", "fn", "tp")]
        assert cells == expected.confusion.ravel().tolist()
        for name in ("recall", "precision", "accuracy"):
            assert page.inner_text(f"#{name}") == numbers.percent(expected.measures.get(name) and expected[name])

    assert_shows(0.3)
    dot = page.locator(".dot").first
    before = dot.bounding_box()
    for _ in range(30):
        page.press("#slider", "ArrowRight")
    assert float(page.inner_text("#threshold")) > 0.35 and dot.bounding_box()["x"] < before["x"]
    assert_shows(float(page.inner_text("#threshold")))
    page.press("#slider", "End")
    assert (page.inner_text("#tp"), page.inner_text("#precision")) == ("0", "–")
    page.click("#reset")
    assert_shows(0.3)


def test_names_stay_text_in_the_page_and_its_charts(show, fitted, plane):
    for model in fitted, plane:
        page = show(html_report(model.result_))
        assert MARKUP in page.inner_text("body") and page.locator("#x").count() == 0
    assert {"年龄", DOLLARS} <= set(page.locator("#boundary svg text").all_text_contents())
    assert "support vectors" in page.inner_text("#boundary") and "margins" in page.inner_text("#boundary")


def test_nothing_overflows_a_phone(show, fitted):
    page = show(html_report(fitted.result_))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_notebook_views_fit_their_frames(show, fitted):
    table = loans()
    X, y = table.drop("违约"), table["违约"]
    results = fitted, evaluate(fitted, X, y), summarize(fitted, X, y), choose_threshold(fitted, X, y, precision=0.7)
    page = show('<meta charset="utf-8">' + "".join(result._repr_html_() for result in results))
    for frame, section in zip(page.frames[1:], ("summary", "confusion", "regression", "decision"), strict=True):
        assert frame.get_attribute("section", "id") == section
        frame.frame_element().scroll_into_view_if_needed()
        frame.wait_for_function("() => Math.abs(innerHeight - document.documentElement.offsetHeight) < 5")
