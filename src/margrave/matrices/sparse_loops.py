"""The compiled loops behind `SparseMatrix`. Each takes its four arrays first."""

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime.jit import kernel

# A loop over so few costs more than reading the row again for each.
_FEW_OUTPUTS = 7


@kernel
def add_product(starts: Ints, stops: Ints, indices: Ints, values: Floats, coef: Floats, scores: Floats) -> None:
    outputs = coef.shape[1]
    flat = coef.reshape(-1)
    for i in range(len(starts)):
        if outputs == 1:
            total = 0.0
            for entry in range(starts[i], stops[i]):
                total += values[entry] * flat[indices[entry]]
            scores[i, 0] += total
        elif outputs <= _FEW_OUTPUTS:
            for k in range(outputs):
                total = 0.0
                for entry in range(starts[i], stops[i]):
                    total += values[entry] * coef[indices[entry], k]
                scores[i, k] += total
        else:
            for entry in range(starts[i], stops[i]):
                j, value = indices[entry], values[entry]
                for k in range(outputs):
                    scores[i, k] += value * coef[j, k]


@kernel
def add_transposed_product(
    starts: Ints, stops: Ints, indices: Ints, values: Floats, row_values: Floats, total: Floats
) -> None:
    outputs = total.shape[1]
    flat = total.reshape(-1)
    for i in range(len(starts)):
        if outputs > 1:
            for entry in range(starts[i], stops[i]):
                j, value = indices[entry], values[entry]
                for k in range(outputs):
                    total[j, k] += value * row_values[i, k]
        elif row_values[i, 0] != 0:
            factor = row_values[i, 0]
            for entry in range(starts[i], stops[i]):
                flat[indices[entry]] += values[entry] * factor


@kernel
def add_moments(starts: Ints, stops: Ints, indices: Ints, values: Floats, weights: Floats, moments: Floats) -> None:
    for i in range(len(starts)):
        weight = weights[i]
        for entry in range(starts[i], stops[i]):
            j, value = indices[entry], np.float64(values[entry])
            moments[j, 0] += weight * value
            moments[j, 1] += weight * value * value
            moments[j, 2] = max(moments[j, 2], abs(value))


@kernel
def add_distances(
    starts: Ints, stops: Ints, indices: Ints, values: Floats, twice_centre: Floats, weights: Floats, distances: Floats
) -> None:
    """What the stored entries add to the distance of an empty row."""
    for i in range(len(starts)):
        total = 0.0
        for entry in range(starts[i], stops[i]):
            j, value = indices[entry], values[entry]
            total += value * (value - twice_centre[j]) * weights[j]
        distances[i] += total


@kernel
def add_gram(starts: Ints, stops: Ints, indices: Ints, values: Floats, weights: Floats, total: Floats) -> None:
    """The last row of `total` stands for a column of ones."""
    last = len(total) - 1
    for i in range(len(starts)):
        start, weight = starts[i], weights[i]
        for entry in range(start, stops[i]):
            j, weighted = indices[entry], weight * values[entry]
            for earlier in range(start, entry):
                total[j, indices[earlier]] += weighted * values[earlier]
            total[j, j] += weighted * values[entry]
            total[last, j] += weighted
        total[last, last] += weight


@kernel
def centre_gram(total: Floats, centre: Floats, scale: Floats) -> None:
    last = len(centre)
    for j in range(last):
        centred_sum = total[last, j] - centre[j] * total[last, last]
        for k in range(j + 1):
            total[j, k] = (total[j, k] - centre[j] * total[last, k] - centred_sum * centre[k]) * scale[j] * scale[k]
    for j in range(last):
        total[last, j] = (total[last, j] - centre[j] * total[last, last]) * scale[j]


@kernel
def count_columns(starts: Ints, stops: Ints, indices: Ints, values: Floats, counts: Ints) -> None:
    for i in range(len(starts)):
        for entry in range(starts[i], stops[i]):
            counts[indices[entry]] += 1


@kernel
def fill_transpose(
    starts: Ints,
    stops: Ints,
    indices: Ints,
    values: Floats,
    first_row: int,
    position: Ints,
    places: Ints,
    rows: Ints,
    column_values: Floats,
) -> None:
    """`places` is where each wanted column's next entry goes. Listing a row's wanted entries first spares a branch."""
    wanted = np.empty(len(position) + 1, np.uint64)
    for i in range(len(starts)):
        count = np.uint64(0)
        for entry in range(starts[i], stops[i]):
            wanted[count] = entry
            count += np.uint64(position[indices[entry]] >= 0)
        for number in range(count):
            j = np.uint32(position[indices[wanted[number]]])
            rows[places[j]], column_values[places[j]] = first_row + i, values[wanted[number]]
            places[j] += 1


@kernel
def fill_row_moments(
    starts: Ints, stops: Ints, indices: Ints, values: Floats, weights: Floats, moments: Floats
) -> None:
    for i in range(len(starts)):
        for k in range(len(weights)):
            total = squares = 0.0
            for entry in range(starts[i], stops[i]):
                weighted = values[entry] * weights[k, indices[entry]]
                total += weighted
                squares += weighted * values[entry]
            moments[0, i, k], moments[1, i, k] = total, squares


@kernel
def keep_columns(
    starts: Ints,
    stops: Ints,
    indices: Ints,
    values: Floats,
    position: Ints,
    bounds: Ints,
    kept_indices: Ints,
    kept_values: Floats,
) -> None:
    """Writes every entry and advances only past those kept, which spares a branch that cannot be predicted."""
    count = np.uint64(0)
    for i in range(len(starts)):
        for entry in range(starts[i], stops[i]):
            j = position[indices[entry]]
            kept_indices[count], kept_values[count] = j, values[entry]
            count += np.uint64(j >= 0)
        bounds[i + 1] = count
