"""A scorecard's points. More points mean that the positive class, such as default, is less likely."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.tables.terms.encoder import Encoder


@dataclass(frozen=True)
class PointScale:
    base_score: float = 600.0
    base_odds: float = 50.0  # against the positive class, at the base score
    double_odds: float = 20.0  # the points that double those odds

    def __post_init__(self) -> None:
        if not (math.isfinite(self.base_score) and 0 < self.base_odds < math.inf and 0 < self.double_odds < math.inf):
            raise InputError("The base score must be finite, and the base odds and the points to double them positive.")

    @property
    def factor(self) -> float:
        """Points lost for each unit of log-odds."""
        return self.double_odds / math.log(2)

    @property
    def offset(self) -> float:
        """The score at even odds."""
        return self.base_score - self.factor * math.log(self.base_odds)

    def score(self, log_odds: Any) -> Any:
        """From the log-odds of the positive class."""
        return self.offset - self.factor * log_odds


def points_table(encoder: Encoder, coef: Floats, intercept: float, scale: PointScale) -> pl.DataFrame:
    """A row for each bin. The columns share the intercept equally, so one bin of each adds up to the score."""
    share = scale.score(np.ravel(intercept).item()) / len(encoder.terms)
    parts = []
    for term, weight in zip(encoder.terms, np.ravel(coef).tolist(), strict=True):
        bins = term.bins
        assert bins is not None
        part = {
            "column": term.column,
            "bin": bins.labels,
            "rows": bins.rows,
            "positive_rate": (pl.Series(bins.positives) / pl.Series(bins.rows)).fill_nan(None),
            "woe": bins.woe,
            "information_value": bins.information_values,
            "coef": weight,
            "points": share - scale.factor * weight * bins.woe,
        }
        parts.append(pl.DataFrame(part))
    return pl.concat(parts)
