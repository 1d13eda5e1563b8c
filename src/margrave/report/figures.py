"""Matplotlib figures as inline SVG, in the report's style."""

import io
import threading
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

BLUE, ORANGE, GREY, INK = "#2563a8", "#d9741a", "#98a2b0", "#1c2634"
# Paul Tol's muted scheme follows, which stays distinct with colour blindness.
PALETTE = (BLUE, ORANGE, "#117733", "#aa4499", "#44aa99", "#cc6677", "#999933", "#332288", "#88ccee", "#882255")

_MUTED, _RULE = "#5b6778", "#e6e9ee"
_STYLE: Any = {
    # Text stays text, so the browser supplies the fonts for any script, and a `$` in a name is only a `$`.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "margrave",
    "font.size": 9.5,
    "axes.edgecolor": _RULE,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": _MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.useoffset": False,
    "grid.color": _RULE,
    "lines.linewidth": 1.8,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "ytick.major.pad": 5,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_MARGIN_INCHES = {"left": 0.8, "right": 0.25, "bottom": 0.52, "top": 0.12}

_settings_lock = threading.Lock()  # Matplotlib's settings are shared by the whole process.


def chart(
    width: float = 4.9, height: float = 3.3
) -> Callable[[Callable[Concatenate[Axes, Arguments], None]], Callable[Arguments, Markup]]:
    """Turns a function that draws on axes into one that returns the SVG. Sizes are in inches."""

    def decorate(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, Markup]:
        @wraps(draw)
        def svg(*arguments: Arguments.args, **options: Arguments.kwargs) -> Markup:
            with _settings_lock, matplotlib.rc_context(), warnings.catch_warnings():
                matplotlib.rcdefaults()
                matplotlib.rcParams.update(_STYLE)
                warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
                figure = Figure((width, height))
                draw(_add_axes(figure, width, height), *arguments, **options)
                stream = io.StringIO()
                figure.savefig(stream, format="svg", metadata=_NO_METADATA, transparent=True)
            document = stream.getvalue()
            return Markup(document[document.index("<svg") :])

        return svg

    return decorate


def _add_axes(figure: Figure, width: float, height: float) -> Axes:
    """Fixed margins, because automatic layout draws every figure twice."""
    left, right, bottom, top = _MARGIN_INCHES.values()
    axes = figure.add_axes((left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height))
    axes.patch.set_gid("plot-area")
    return axes
