"""Polynomial features: products of the number columns' values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb, prod

import numpy as np

from margrave.arrays import Floats
from margrave.errors import InputError
from margrave.tables.columns.features import Feature
from margrave.tables.columns.number import mean_and_deviation

MAX_DEGREE = 20
MAX_PRODUCTS = 20_000
MAX_PRODUCT_CELLS = 500_000_000


@dataclass(frozen=True)
class Products:
    """Feature k is (the product of the features in factors[k] - centre[k]) / scale[k]."""

    factors: tuple[tuple[int, ...], ...]
    centre: Floats
    scale: Floats

    def values(self, base: Mapping[int, Floats]) -> list[Floats]:
        return [
            (_product(base, factors) - centre) / scale
            for factors, centre, scale in zip(self.factors, self.centre, self.scale, strict=True)
        ]

    def features(self, base: Sequence[Feature]) -> list[Feature]:
        features = []
        for factors, centre, scale in zip(self.factors, self.centre.tolist(), self.scale.tolist(), strict=True):
            name = " × ".join(_power(base[factor], power) for factor, power in Counter(factors).items())
            column = " × ".join(dict.fromkeys(base[factor].column for factor in factors))
            unit = prod(base[factor].scale for factor in factors)
            features.append(Feature(name, column, centre * unit, scale * unit))
        return features


def learn_products(
    base: Mapping[int, Floats], weights: Floats, degree: int, *, scale: bool, reference: bool
) -> Products:
    """`base` holds the values of the features to multiply, by position."""
    count = comb(len(base) + degree, degree) - len(base) - 1
    if count > MAX_PRODUCTS or count * len(weights) > MAX_PRODUCT_CELLS:
        raise InputError(
            f"Degree {degree} on {len(base):,} number columns makes {count:,} features for each of {len(weights):,} "
            f"rows; the limits are {MAX_PRODUCTS:,} features and {MAX_PRODUCT_CELLS:,} cells. "
            "Lower --degree, or use --model svm --kernel poly."
        )
    # A power of a two-valued column is that column again, which an unpenalised fit could not tell apart.
    two_valued = {position for position, values in base.items() if reference and len(np.unique(values)) <= 2}
    factors = tuple(
        chosen
        for size in range(2, degree + 1)
        for chosen in combinations_with_replacement(base, size)
        if all(chosen.count(position) == 1 for position in two_valued.intersection(chosen))
    )
    moments = [mean_and_deviation(_product(base, chosen), weights) if scale else (0.0, 1.0) for chosen in factors]
    return Products(factors, *np.reshape(moments, (-1, 2)).T.copy())


def _product(base: Mapping[int, Floats], factors: tuple[int, ...]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.prod([base[factor] for factor in factors], axis=0)
    if not np.isfinite(values).all():
        raise InputError("A polynomial feature overflows, because some values are too large. Lower --degree.")
    return values


def _power(feature: Feature, power: int) -> str:
    name = feature.name
    if abs(feature.centre) > 1e-9 * feature.scale:
        name = f"({name} {'-' if feature.centre > 0 else '+'} {abs(feature.centre):.4g})"
    return name if power == 1 else f"{name}^{power}"
