"""The compiled loops behind kernel tiles.

Rows arrive scaled, and each with an offset, so that every built-in kernel is a function of
z = x·y + offset(x) + offset(y). `shape` names that function: RBF, SIGMOID, or a polynomial's degree.
"""

from typing import Any

import numpy as np

from margrave.arrays import Floats, Ints
from margrave.runtime.jit import inline, kernel
from margrave.runtime.lanes import WIDTH, exp2, load, store, total

RBF = -1  # 2^z
SIGMOID = -2  # 1 - 2 / (2^z + 1)

# Row starts, column numbers and values; and the same with each row's offset.
Compressed = tuple[Ints, Ints, Floats]
SparseRows = tuple[Ints, Ints, Floats, Floats]


@inline
def _kernel_values(z: Any, shape: int) -> Any:
    if shape == RBF:
        return exp2(z)
    if shape == SIGMOID:
        return 1.0 - 2.0 / (exp2(z) + 1.0)
    power = z * 0.0 + 1.0
    for _ in range(shape):
        power = power * z
    return power


@kernel
def panel_tile(
    left: SparseRows,
    rows: Ints,
    right: SparseRows,
    columns: Ints,
    shape: int,
    slots: Ints,
    panel: Floats,
    coef: Floats,
    tile: Floats,
    begun: bool,
    sums: Floats,
) -> None:
    """Writes the kernel values to `tile`, or, if that is empty, adds their product with `coef` to `sums`.

    A tile that is `begun` holds the inner products over other features.

    `WIDTH` columns at a time are laid side by side in `panel`, with one line for each feature that they use. A
    row then costs one vector operation for each of its non-zeros. `slots` maps features to lines and starts at 0,
    the line of zeros; line 1 holds the offsets.
    """
    starts, features, values, offsets = left
    their_starts, their_features, their_values, their_offsets = right
    zeros = load(panel, 0)
    for first in range(0, len(columns), WIDTH):
        lanes = min(WIDTH, len(columns) - first)
        free_slot = 2 * WIDTH
        for lane in range(lanes):
            column = columns[first + lane]
            panel[WIDTH + lane] = their_offsets[column]
            for entry in range(their_starts[column], their_starts[column + 1]):
                if slots[their_features[entry]] == 0:
                    slots[their_features[entry]] = free_slot
                    store(panel, free_slot, zeros)
                    free_slot += WIDTH
                panel[slots[their_features[entry]] + lane] = their_values[entry]

        for position in range(len(rows)):
            row = rows[position]
            z = load(panel, WIDTH) + offsets[row]
            if begun:
                z = z + load(tile, position * tile.shape[1] + first)
            for entry in range(starts[row], starts[row + 1]):
                z = z + load(panel, slots[features[entry]]) * values[entry]
            if tile.size:
                store(tile, position * tile.shape[1] + first, _kernel_values(z, shape))
            else:
                sums[position] += total(_kernel_values(z, shape) * load(coef, first))

        for lane in range(lanes):
            column = columns[first + lane]
            for entry in range(their_starts[column], their_starts[column + 1]):
                slots[their_features[entry]] = 0


@kernel
def indexed_products(left: Compressed, rows: Ints, index: Compressed, tile: Floats) -> None:
    """Inner products with the columns whose values `index` lists, feature by feature. Only matches cost anything."""
    starts, features, values = left
    their_starts, places, their_values = index
    for position in range(len(rows)):
        target = tile[position]
        for place in range(len(target)):
            target[place] = 0
        for entry in range(starts[rows[position]], starts[rows[position] + 1]):
            feature, value = features[entry], values[entry]
            for match in range(their_starts[feature], their_starts[feature + 1]):
                target[places[match]] += value * their_values[match]


@kernel
def dense_panel_tile(
    block: Floats, offsets: Floats, panels: Floats, their_offsets: Floats, shape: int, tile: Floats
) -> None:
    """Six rows at a time share each line of a panel. Past the last row, they repeat it."""
    last, width = len(block) - 1, tile.shape[1]
    for number in range(len(panels)):
        panel, first = panels[number], number * WIDTH
        for a in range(0, len(block), 6):
            b, c, d, e, f = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last), min(a + 5, last)
            za = zb = zc = zd = ze = zf = load(their_offsets, first)
            for k in range(block.shape[1]):
                line = load(panel, k * WIDTH)
                za, zb, zc = za + line * block[a, k], zb + line * block[b, k], zc + line * block[c, k]
                zd, ze, zf = zd + line * block[d, k], ze + line * block[e, k], zf + line * block[f, k]
            for row, z in ((a, za), (b, zb), (c, zc), (d, zd), (e, ze), (f, zf)):
                store(tile, row * width + first, _kernel_values(z + offsets[row], shape))


@kernel
def finish_tile(tile: Floats, offsets: Floats, their_offsets: Floats, shape: int) -> None:
    """Turns inner products into kernel values, in place."""
    for row in range(tile.shape[0]):
        for first in range(0, tile.shape[1], WIDTH):
            start = row * tile.shape[1] + first
            store(tile, start, _kernel_values(load(tile, start) + (load(their_offsets, first) + offsets[row]), shape))


@kernel
def dense_rows(X: Floats, rows: Ints, first: int, centre: Floats, scale: float, block: Floats, norms: Floats) -> None:
    """Gathers, centres and scales rows into `block`, and finds their squared norms.

    It takes as many features as `centre` has, from the `first`.
    """
    for position in range(len(rows)):
        source, target = X[rows[position], first:], block[position]
        norm = 0.0
        for feature in range(len(centre)):
            value = (source[feature] - centre[feature]) * scale
            target[feature] = value
            norm += value * value
        norms[position] = norm


@kernel
def dense_panels(X: Floats, rows: Ints, centre: Floats, scale: float, panels: Floats, norms: Floats) -> None:
    """The same, laid out as (panels, features, `WIDTH`)."""
    block = np.zeros((WIDTH, X.shape[1]), panels.dtype)
    for number in range(len(panels)):
        own = slice(number * WIDTH, (number + 1) * WIDTH)
        dense_rows(X, rows[own], np.intp(0), centre, scale, block, norms[own])
        for feature in range(X.shape[1]):
            for lane in range(WIDTH):
                panels[number, feature, lane] = block[lane, feature]


@kernel
def compress_rows(X: Floats, rows: Ints, centre: Floats, starts: Ints, features: Ints, values: Floats) -> None:
    """Gathers and centres rows, and keeps their non-zeros."""
    count = 0
    for position in range(len(rows)):
        source = X[rows[position]]
        for feature in range(len(source)):
            value = source[feature] - centre[feature]
            features[count], values[count] = feature, value
            count += value != 0
        starts[position + 1] = count


@kernel
def centre_sparse_rows(
    X: Compressed,
    rows: Ints,
    centre: Floats,
    shifted: Ints,
    starts: Ints,
    features: Ints,
    values: Floats,
) -> None:
    """`compress_rows` for CSR. `shifted` lists the features whose centre is not 0, then one beyond the last feature."""
    their_starts, their_features, their_values = X
    count = 0
    for position in range(len(rows)):
        entry, end, pending = their_starts[rows[position]], their_starts[rows[position] + 1], 0
        while entry < end or pending < len(shifted) - 1:
            stored = entry < end and their_features[entry] <= shifted[pending]
            feature = their_features[entry] if stored else shifted[pending]
            value = (their_values[entry] if stored else 0.0) - centre[feature]
            features[count], values[count] = feature, value
            count += value != 0
            entry += stored
            pending += feature == shifted[pending]
        starts[position + 1] = count


@kernel
def scale_rows(starts: Ints, values: Floats, scale: float, norms: Floats) -> None:
    for row in range(len(norms)):
        norm = 0.0
        for entry in range(starts[row], starts[row + 1]):
            values[entry] *= scale
            norm += values[entry] * values[entry]
        norms[row] = norm


@kernel
def stored_tile(matrix: Floats, rows: Ints, columns: Ints, tile: Floats) -> None:
    for position in range(len(rows)):
        source, target = matrix[rows[position]], tile[position]
        for place in range(len(columns)):
            target[place] = source[np.uint64(columns[place])]
        for place in range(len(columns), len(target)):
            target[place] = 0


@kernel
def stored_product(matrix: Floats, first: int, columns: Ints, coef: Floats, sums: Floats) -> None:
    """For consecutive rows from `first`. The matrix is symmetric, so each column is read as a row."""
    for place in range(len(columns)):
        source, weight = matrix[columns[place], first:], coef[place]
        for position in range(len(sums)):
            sums[position] += weight * source[position]
