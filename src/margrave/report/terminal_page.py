"""The pieces that terminal output is made of. All text passes through `printable`, and none is read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from margrave.report.terminal_text import printable

_INDENT = 2
_WIDEST_UNWRAPPED_CELL = 24
# In a file or pipe, a long line is easier to search than a wrapped one.
_UNWRAPPED = 10_000


class Page:
    def __init__(self) -> None:
        self._console = _console(None if sys.stdout.isatty() else _UNWRAPPED)

    def title(self, text: str) -> None:
        self.sentence(text, "bold")

    def sentence(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style))

    def heading(self, text: str, aside: str = "") -> None:
        self._console.print()
        self._console.print(Text.assemble((printable(text), "bold"), (printable(aside and f" {aside}"), "dim")))

    def line(self, text: str) -> None:
        self._indented(Text(printable(text)))

    def gap(self) -> None:
        self._console.print()

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
        """`align` has an l or an r for each column. Only long text wraps: a figure is never cut in two."""
        names, *cells = ([Text(printable(cell)) for cell in row] for row in (header, *rows))
        widths = [max(cell.cell_len for cell in column) for column in zip(names, *cells, strict=True)]
        table = Table(box=None, show_header=any(header), header_style="dim", pad_edge=False)
        for name, side, width in zip(names, align, widths, strict=True):
            justify: JustifyMethod = "left" if side == "l" else "right"
            table.add_column(name, justify=justify, overflow="fold", no_wrap=width <= _WIDEST_UNWRAPPED_CELL)
        for row in cells:
            table.add_row(*row)
        self._indented(table, sum(min(width, _WIDEST_UNWRAPPED_CELL) + _INDENT for width in widths))

    def _indented(self, content: Text | Table, least_width: int = 0) -> None:
        console = self._console if least_width <= self._console.width else _console(least_width)
        # Rich pads each line to the width of the longest.
        with console.capture() as captured:
            console.print(Padding(content, (0, 0, 0, _INDENT), expand=False))
        console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def _console(width: int | None) -> Console:
    return Console(width=width, markup=False, emoji=False, highlight=False)
