"""Where encoded rows wait between the solver's passes: in memory, in a temporary folder, or on a cluster's workers."""

import operator
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from margrave.errors import InputError
from margrave.runtime.partitions import DaskPartitions, LoadedPartitions, Partitions, sent_once
from margrave.runtime.progress import current_watcher
from margrave.tables.large.dealing import Block, Census, Dealer, stacked
from margrave.tables.large.division import Part
from margrave.tables.large.survey import Piece

# Each block returns a gradient as wide as the model, so blocks should be few; and each core holds one in memory.
_ENTRIES_A_BLOCK = 1 << 24
_SECONDS_TO_CONNECT = 10


@dataclass(frozen=True)
class Store:
    blocks: dict[Part, list[Any]]
    as_partitions: Callable[[list[Any]], Partitions]
    census: Census

    def partitions(self, *parts: Part) -> Partitions:
        return self.as_partitions([block for part in parts for block in self.blocks[part]])


Fill = Callable[[Dealer, list[Piece]], Store]


@contextmanager
def storage(scheduler: str | None, *, on_disk: bool) -> Iterator[Fill]:
    """Yields the function that fills the store. What it stores is gone after the block."""
    if scheduler is None:
        with tempfile.TemporaryDirectory(prefix="margrave-") if on_disk else nullcontext() as folder:
            yield partial(_fill_here, folder)
    else:
        with _connected(scheduler) as client:
            yield partial(_fill_cluster, client)


def _fill_here(folder: str | None, dealer: Dealer, files: list[Piece]) -> Store:
    store = Store({part: [] for part in Part}, LoadedPartitions, dealer.census())
    waiting: dict[Part, list[Block]] = {part: [] for part in Part}

    def write(part: Part) -> None:
        block, name = stacked(waiting[part]), f"{part.name}-{len(store.blocks[part])}"
        store.blocks[part].append(partial(Block, *block) if folder is None else _spilled(block, Path(folder, name)))
        waiting[part].clear()

    for number, file in enumerate(files):
        for part, block in dealer.blocks(file, store.census):
            waiting[part].append(block)
            if sum(each.X.size for each in waiting[part]) >= _ENTRIES_A_BLOCK:
                write(part)
        current_watcher()("encoding the rows", (number + 1) / len(files))
    for part in Part:
        if waiting[part]:
            write(part)
    return store


def _spilled(block: Block, folder: Path) -> Callable[[], Block]:
    """Writes the block, and returns what loads it."""
    X, arrays = block.X, {"codes": block.codes, "weights": block.weights}
    arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr} if sp.issparse(X) else {"X": X}
    try:
        folder.mkdir()
        for name, array in arrays.items():
            if array is not None:
                np.save(folder / f"{name}.npy", array)
    except OSError as error:
        raise InputError(f"Cannot keep the encoded rows in {folder.parent}: {error}. Set TMPDIR elsewhere.") from error
    return partial(_mapped, folder, X.shape)


def _mapped(folder: Path, shape: tuple[int, int]) -> Block:
    # Copy on write, because read-only arrays would make Numba compile every kernel a second time.
    arrays = {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in folder.iterdir()}
    X = arrays.get("X")
    if X is None:
        X = sp.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape=shape)
        X.has_canonical_format = True
    return Block(X, arrays["codes"], arrays.get("weights"))


def _connected(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'margrave[dask]'.") from None
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}.") from error
    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
    except TimeoutError:
        client.close()
        raise InputError(f"The Dask scheduler at {scheduler} has no workers.") from None
    return client


def _fill_cluster(client: Any, dealer: Dealer, files: list[Piece]) -> Store:
    # Nothing is scattered, so whatever is lost with a worker can be worked out again from the files.
    pieces = [partial(Piece, **vars(file)) for file in files]
    dealt = client.map(_deal_file, pieces, dealer=sent_once(client, dealer), pure=False)
    store = Store({part: [] for part in Part}, DaskPartitions, dealer.census())
    for number, (future, counted) in enumerate(zip(dealt, client.map(operator.itemgetter(1), dealt), strict=True)):
        census = counted.result()
        store.census.add(census)
        for part in Part:
            if census.rows(part):
                store.blocks[part].append(client.submit(_block_of, future, part))
        current_watcher()("encoding the rows", (number + 1) / len(files))
    return store


def _deal_file(piece: Callable[[], Piece], dealer: Dealer) -> tuple[dict[Part, Block], Census]:
    census = dealer.census()
    blocks: dict[Part, list[Block]] = {}
    for part, block in dealer.blocks(piece(), census):
        blocks.setdefault(part, []).append(block)
    return {part: stacked(pieces) for part, pieces in blocks.items()}, census


def _block_of(dealt: tuple[dict[Part, Block], Census], part: Part) -> Block:
    return dealt[0][part]
