"""What a cross-validated search found."""

from dataclasses import dataclass

from margrave.arrays import Floats
from margrave.docstrings import documented


@dataclass(frozen=True)
@documented
class Search:
    """What a cross-validated search found: an estimator's `search_`.

    Parameters
    ----------
    measure : str
        The name of the score.
    validation, training : ndarray of shape (n_folds, *grid)
        The score on each fold's held-out rows and on its training rows. Higher is better.
    best : tuple of int
        The chosen point, as an index into the grid.
    out_of_fold : ndarray of shape (n_samples, n_outputs)
        Each row's raw scores at that point, from the fold that held it out. NaN for a row that none did.

    Examples
    --------
    {iris}
    >>> from margrave import LinearSVCCV
    >>> search = LinearSVCCV(Cs=[0.001, 1]).fit(X, y).search_
    >>> search.best, search.validation.shape, search.out_of_fold.shape
    ((1,), (5, 2), (150, 3))
    """

    measure: str
    validation: Floats
    training: Floats
    best: tuple[int, ...]
    out_of_fold: Floats
