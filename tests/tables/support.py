import numpy as np
import scipy.sparse as sp

from margrave.tables.columns.frames import as_frame
from margrave.tables.examples import Roles
from margrave.tables.findings import Findings
from margrave.tables.reading.layout import ReadOptions
from margrave.tables.recipe import Recipe
from margrave.tables.settings import Settings
from margrave.tables.sources import Source
from margrave.tables.terms.learning import learn_encoder
from margrave.tables.terms.term import Style

_NO_ROLES = Roles(("(target)",))


def spelled_source(X, options=None, recipe=None, layout=None):
    """X with the spelling of its numbers and dates decided, as in a fit."""
    return (recipe or Recipe()).spelled(
        Source(as_frame(X), layout=layout), _NO_ROLES, options or ReadOptions(), Findings()
    )


def encoder_of(X, y=None, weights=None, *, kinds=None, special=None, **style):
    """The encoder that a fit would learn from all these rows. `style` holds fields of `Style`."""
    style, frame = Style(**style), as_frame(X)
    recipe = Recipe().with_options(Settings(kinds=kinds, special=special), Source(frame), _NO_ROLES)
    source = spelled_source(frame, recipe=recipe)
    columns, parsed = recipe.decided(source, _NO_ROLES, style.scorecard, style.total_rows or len(frame), Findings())
    codes = np.zeros(len(frame), int) if y is None else np.asarray(y, int)
    return learn_encoder(columns, parsed, codes, None if weights is None else np.asarray(weights, float), style)


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def features(encoder, X):
    """Each feature's values, by its name."""
    return {each.name: column for each, column in zip(encoder.features, dense(encoder.encode(X)).T, strict=True)}
