"""Logistic regressions by R's glm, sandwich and logistf, to check ours against.

R is `$MARGRAVE_RSCRIPT`, else the one that `.ci/run` installs, else the one on the path.
"""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import pytest

_INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "margrave-r" / "bin" / "Rscript"
_PACKAGE_MISSING = 3
_SCRIPT = """
asked <- commandArgs(TRUE)
if (!all(vapply(asked, requireNamespace, TRUE, quietly = TRUE))) quit(status = 3)
table <- read.csv("table.csv", na.strings = "", check.names = FALSE, encoding = "UTF-8")
one <- function(fit) {
  d <- table
  d$.weight <- if (is.null(fit$weights)) 1 else d[[fit$weights]]
  formula <- as.formula(fit$formula)
  d <- d[complete.cases(d[c(all.vars(terms(formula, data = table)), ".weight", fit$cluster)]) & d$.weight > 0, ]
  formula <- formula(terms(formula, data = table))
  if (fit$method == "logistf") {
    tight <- list(maxit = 1000, lconv = 1e-10, xconv = 1e-10)
    m <- logistf::logistf(formula, d, weights = .weight, control = do.call(logistf::logistf.control, tight),
                          plcontrol = do.call(logistf::logistpl.control, tight))
    figures <- cbind(coef(m), sqrt(diag(m$var)), m$ci.lower, m$ci.upper, m$prob)
  } else {
    # From large weights, glm's own start diverges. A second fit brings its working weights up to date.
    fitted <- function(eta) suppressWarnings(do.call(glm, list(
      formula, binomial, d, d$.weight, etastart = eta, control = list(epsilon = 1e-12, maxit = 100))))
    m <- fitted(fitted(rep(0, nrow(d)))$linear.predictors)
    v <- switch(fit$method, glm = vcov(m, complete = FALSE), HC0 = sandwich::sandwich(m),
                cluster = sandwich::vcovCL(m, cluster = d[[fit$cluster]]))
    b <- coef(m, complete = FALSE)
    error <- sqrt(diag(v))
    figures <- cbind(b, error, b - qnorm(0.975) * error, b + qnorm(0.975) * error, 2 * pnorm(-abs(b / error)))
  }
  list(rows = nrow(d), terms = I(rownames(figures)), figures = unname(figures),
       overall = if (fit$method == "logistf") list() else c(deviance(m), m$null.deviance, AIC(m), BIC(m)))
}
jsonlite::write_json(lapply(jsonlite::read_json("fits.json"), one), "out.json", auto_unbox = TRUE, digits = NA)
"""


@dataclass(frozen=True)
class Fit:
    formula: str  # the response is 0 and 1, or a condition such as I(y == "yes")
    method: str = "glm"  # or "HC0", "cluster" or "logistf"
    weights: str | None = None  # the names of columns
    cluster: str | None = None


@dataclass(frozen=True)
class Term:
    """Named as in `Coefficient`. The interval is at 95%."""

    coef: float
    std_error: float
    coef_low: float
    coef_high: float
    p_value: float


@dataclass(frozen=True)
class Answer:
    terms: dict[str, Term]  # by R's names, but with "intercept"
    rows: int  # those that are complete and carry weight
    overall: list[float]  # of a glm: the deviance, the null deviance, AIC and BIC


def r_fit(frame, formula, method="glm", *, weights=None, cluster=None):
    return r_fits(frame, [Fit(formula, method, weights, cluster)])[0]


def r_fits(frame, fits):
    """An `Answer` for each `Fit` to one polars frame, from one start of R."""
    extras = {"glm": "jsonlite", "HC0": "sandwich", "cluster": "sandwich", "logistf": "logistf"}
    packages = sorted({"jsonlite", *(extras[fit.method] for fit in fits)})
    rscript = os.environ.get("MARGRAVE_RSCRIPT") or shutil.which(_INSTALLED) or shutil.which("Rscript")
    if not rscript:
        _absent("R")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.fill_nan(None).write_csv(folder / "table.csv")
        (folder / "fits.json").write_text(json.dumps([asdict(fit) for fit in fits]))
        (folder / "fit.R").write_text(_SCRIPT)
        command, environment = [rscript, "--vanilla", "fit.R", *packages], os.environ | {"LC_ALL": "C.UTF-8"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
        if done.returncode == _PACKAGE_MISSING:
            _absent(f"one of the R packages {', '.join(packages)}")
        assert done.returncode == 0, done.stderr
        answers = json.loads((folder / "out.json").read_text(encoding="utf-8"))
    return [Answer(_terms(answer), answer["rows"], answer["overall"]) for answer in answers]


def _terms(answer):
    names = ["intercept" if name == "(Intercept)" else name for name in answer["terms"]]
    return {name: Term(*figures) for name, figures in zip(names, answer["figures"], strict=True)}


def _absent(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed; .ci/run installs it")
