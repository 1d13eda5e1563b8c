"""The pieces that terminal output is made of. All text passes through `printable`, and none is read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from margrave.report.terminal_text import printable

_INDENT = 2
# In a file or pipe, a long line is easier to search than a wrapped one.
_UNWRAPPED = 10_000


class Page:
    def __init__(self) -> None:
        width = None if sys.stdout.isatty() else _UNWRAPPED
        self._console = Console(width=width, markup=False, emoji=False, highlight=False)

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
        """`align` has an l or an r for each column."""
        table = Table(box=None, show_header=any(header), header_style="dim", pad_edge=False)
        for name, side in zip(header, align, strict=True):
            table.add_column(Text(printable(name)), justify="left" if side == "l" else "right", overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._indented(table)

    def _indented(self, content: Text | Table) -> None:
        # Rich pads each line to the width of the longest.
        with self._console.capture() as captured:
            self._console.print(Padding(content, (0, 0, 0, _INDENT), expand=False))
        self._console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
