import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

# What the README says of each picture, in terms of the script's variables.
LESSONS = {
    "01": lambda s: s.hours_needed[0.9] > s.hours_needed[0.5] + 1,
    "02": lambda s: s.excess["About right"] < 1e-3 and min(s.excess["Too small"], s.excess["Too large"]) > 0.05,
    "03": lambda s: s.pulls["Squared error of the probability"][0] < 0.01 < 0.99 < s.pulls["Cross-entropy"][0],
    "04": lambda s: s.accuracy[1] < 0.6 and s.accuracy[2] > 0.95,
    "05": lambda s: s.Cs[0] < s.tuned.C_ < s.Cs[-1] and s.in_use["L1"] < 10 and s.in_use["L2"] == 40,
    "06": lambda s: s.middle_recall["Softmax"] > s.middle_recall["One-vs-rest"] + 0.1,
    "07": lambda s: s.cautious.recall > 0.9 > s.usual.recall and s.cautious.precision < s.usual.precision,
    "08": lambda s: s.models[0].margin_ < s.models[2].margin_ and len(s.models[0].support_) <= 3,
    "09": lambda s: max(s.accuracy, key=s.accuracy.get) == (True, 0.8),
    "10": lambda s: s.moved["SVM"] < 0.02 and s.moved["Logistic regression"] > 0.1,
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("[0-9]*.py")), ids=lambda script: script.stem)
def test_each_script_shows_its_lesson(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    matplotlib.use("agg")
    with matplotlib.rc_context():
        variables = runpy.run_path(str(script))
    assert LESSONS[script.name[:2]](SimpleNamespace(**variables))
    picture = script.with_suffix(".png").name
    assert (tmp_path / picture).is_file() and (EXAMPLES / "pictures" / picture).is_file()
    assert f"pictures/{picture}" in (EXAMPLES / "README.md").read_text(encoding="utf-8")
