"""Measurements against their targets, as a table, JSON and a chart."""

import json
import math
import os
import platform
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from pathlib import Path

from joblib import cpu_count

_LIBRARIES = {
    *("margrave", "numpy", "scipy", "numba", "polars", "scikit-learn", "scikit-learn-intelex", "liblinear-multicore"),
    *("glum", "skglm", "celer", "cyanure", "rehline", "adelie", "statsmodels", "optbinning"),
    *("dask", "dask-ml", "pyspark"),
}


@dataclass(frozen=True)
class Result:
    """Met when `ours` is at least `target` times better than `theirs`, a peer's figure or a stated limit."""

    name: str
    ours: float
    against: str
    theirs: float
    target: float = 1.0
    unit: str = "s"  # Lower is better, except for "AUC".
    note: str = ""
    valid: bool = True  # False where a run failed or was not accurate enough

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.unit == "AUC" else self.theirs / max(self.ours, 1e-9)

    @property
    def met(self) -> bool:
        return self.valid and self.ratio >= self.target


def failure(name: str, reason: str) -> Result:
    return Result(name, math.nan, "", math.nan, note=reason, valid=False)


def print_table(results: Iterable[Result]) -> list[Result]:
    """Prints Markdown, a line as each result arrives."""
    print("| Name | Margrave | Against | Its figure | Ratio | Target | | Note |\n" + "| --- " * 8 + "|")
    seen = []
    for result in results:
        ours, theirs = (
            _shown(value, f"{{:,.{_decimals(value)}f}} {result.unit}") for value in (result.ours, result.theirs)
        )
        judged = result.target and not math.isnan(result.ratio)
        verdict = "" if result.valid and not judged else "pass" if result.met else "MISS"
        target = f"{result.target:.3g}x" if result.target else ""
        cells = [result.name, ours, result.against, theirs, _shown(result.ratio, "{:.2f}x"), target]
        print("|", " | ".join([*cells, verdict, result.note]), "|", flush=True)
        seen.append(result)
    return seen


def write_json(path: Path, results: list[Result], **summary: float) -> None:
    records = [asdict(result) | {"ratio": result.ratio, "met": result.met} for result in results if result.valid]
    failed = {result.name: result.note for result in results if not result.valid}
    text = json.dumps({"machine": _machine(), **summary, "results": records, "failed": failed}, indent=1)
    path.write_text(text.replace(": NaN", ": null") + "\n")


def write_chart(path: Path, results: list[Result], title: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    shown = sorted((result for result in results if result.valid and result.ratio > 0), key=lambda each: each.ratio)
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(shown)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if result.met else "#d1863a" for result in shown]
    bars = axes.barh([each.name for each in shown], [each.ratio - 1 for each in shown], left=1, color=colours)
    axes.bar_label(bars, [f"{each.ratio:.1f}x {each.against}" for each in shown], padding=4, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Speed relative to the fastest peer, at equal accuracy", title=title)
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick:g}x" for tick in ticks])
    axes.set_xlim(1 if shown[0].ratio >= 1 else shown[0].ratio / 4, 4 * shown[-1].ratio)
    axes.minorticks_off()
    axes.spines[["top", "right", "left"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "margrave"}):
        figure.savefig(path, dpi=150)


def unset_slow_blas_settings() -> None:
    """For the contestants, which inherit the environment. These variables pin OpenBLAS to an older processor."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)


def skip(name: str, reason: Exception) -> None:
    print(f"Skipped {name}: {reason}", file=sys.stderr)


def _decimals(value: float) -> int:
    """Enough for four digits."""
    return 0 if not value > 0 or isinstance(value, int) else max(0, 3 - math.floor(math.log10(value)))


def _shown(value: float, template: str) -> str:
    return "" if math.isnan(value) else template.format(value)


def _machine() -> dict[str, object]:
    details = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = [line.partition(":")[2].strip() for line in details if line.startswith("model name")]
    versions = {each.name: each.version for each in distributions() if each.name.replace("_", "-") in _LIBRARIES}
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "versions": dict(sorted(versions.items())),
    }
