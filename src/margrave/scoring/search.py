"""What a cross-validated search found."""

from dataclasses import dataclass

from margrave.arrays import Floats


@dataclass(frozen=True)
class Search:
    measure: str
    validation: Floats  # (folds, *grid); higher is better
    training: Floats
    best: tuple[int, ...]  # an index into the grid
    out_of_fold: Floats  # (caller's rows, outputs) raw scores at the best point; NaN for rows never held out
