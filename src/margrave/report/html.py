"""Results as one HTML file that needs no network."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from margrave import __version__
from margrave.evaluation.results import MEASURE_NAMES, Evaluation, Summary, ThresholdChoice
from margrave.report import charts, numbers, sentences
from margrave.report.figures import PALETTE
from margrave.tables.result import Result


def html_report(result: Result | Evaluation | Summary | ThresholdChoice) -> str:
    """The full report of a fit or an evaluation, or a page for one part of it."""
    template = "report.html" if isinstance(result, Result) else "part.html"
    return _environment().get_template(template).render(_parts(result))


def notebook_view(result: Result | Evaluation | Summary | ThresholdChoice) -> str:
    """The page in a frame, where its styles and the notebook's leave each other alone."""
    return _environment().get_template("frame.html").render(page=html_report(result))


def _parts(result: Result | Evaluation | Summary | ThresholdChoice) -> dict[str, Any]:
    if isinstance(result, Result):
        return {
            "result": result,
            "model": result.model,
            "training": result.training,
            "evaluation": result.evaluation,
            "summary": result.model.summary,
            "decision": result.training and result.training.decision,
        }
    kinds = {"evaluation": Evaluation, "summary": Summary, "decision": ThresholdChoice}
    return {name: result if isinstance(result, kind) else None for name, kind in kinds.items()}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("margrave.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = numbers.amount, numbers.figure, numbers.measure, numbers.p_value, numbers.percent, numbers.significant
    environment.filters |= {function.__name__: function for function in formats}
    environment.globals |= {
        "charts": charts,
        "sentences": sentences,
        "MEASURE_NAMES": MEASURE_NAMES,
        "PALETTE": PALETTE,
        "version": __version__,
    }
    return environment
