"""Polynomial features: products of the numbers' lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from math import comb, prod

import numpy as np

from margrave.errors import InputError
from margrave.tables.columns.column import Parsed
from margrave.tables.terms.numbers import mean_and_deviation
from margrave.tables.terms.operations import Multiply
from margrave.tables.terms.term import Feature, Lesson, Term

MAX_DEGREE = 20
MAX_PRODUCTS = 20_000
MAX_PRODUCT_CELLS = 500_000_000


def product_terms(terms: Sequence[Term], lines: list[int], X: Parsed, lesson: Lesson) -> Iterator[Term]:
    """`lines` are the positions in `terms` of those to multiply."""
    style = lesson.style
    if not lines:
        raise InputError("Polynomial features need a number column, and the table has none.")
    count = comb(len(lines) + style.degree, style.degree) - len(lines) - 1
    if count > MAX_PRODUCTS or count * X.height > MAX_PRODUCT_CELLS:
        raise InputError(
            f"Degree {style.degree} on {len(lines):,} number columns makes {count:,} features for each of "
            f"{X.height:,} rows; the limits are {MAX_PRODUCTS:,} features and {MAX_PRODUCT_CELLS:,} cells. "
            "Lower --degree, or use --model svm --kernel poly."
        )
    blocks = [term.operation.apply(X, []) if position in lines else None for position, term in enumerate(terms)]
    # A power of a two-valued column is that column again, which an unpenalised fit could not tell apart.
    two_valued = {line for line in lines if style.textbook and len(np.unique(blocks[line].values)) <= 2}  # type: ignore[union-attr]
    for size in range(2, style.degree + 1):
        for factors in combinations_with_replacement(lines, size):
            if all(factors.count(line) == 1 for line in two_valued.intersection(factors)):
                values = np.asarray(Multiply(factors).apply(X, blocks).values)
                moments = lesson.standardising(*mean_and_deviation(values, lesson.weights))
                yield product_term(terms, Multiply(factors, *moments))


def product_term(terms: Sequence[Term], product: Multiply) -> Term:
    factors = [terms[factor].feature(0) for factor in product.factors]
    name = " × ".join(_power(factor, power) for factor, power in Counter(factors).items())
    columns = " × ".join(dict.fromkeys(factor.column for factor in factors))
    return Term(columns, product, (name,), unit=prod(factor.scale for factor in factors))


def _power(feature: Feature, power: int) -> str:
    name = feature.name
    if abs(feature.centre) > 1e-9 * feature.scale:
        name = f"({name} {'-' if feature.centre > 0 else '+'} {abs(feature.centre):.4g})"
    return name if power == 1 else f"{name}^{power}"
