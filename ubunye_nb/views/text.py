"""A document as text, in colour on a terminal."""

import io
import sys

from rich.console import Console, JustifyMethod
from rich.table import Table as Grid
from rich.text import Text

from ubunye_nb.views.document import Code, Document, Span, Table, Tone, flattened, printable

_STYLES: dict[Tone, str] = {
    "strong": "bold",
    "muted": "dim",
    "ok": "green",
    "warn": "yellow",
    "fail": "red",
    "unknown": "magenta italic",
}
# In a log or a pipe, a wrapped line could not be searched for.
_UNWRAPPED = 10_000


def as_text(document: Document) -> str:
    page = io.StringIO()
    _render(document, Console(file=page, width=_UNWRAPPED, color_system=None, force_jupyter=False))
    return "\n".join(row.rstrip() for row in page.getvalue().splitlines()).strip("\n")


def print_document(document: Document) -> None:
    if sys.stdout.isatty():
        _render(document, Console())
    else:
        print(as_text(document))


def _render(document: Document, console: Console) -> None:
    previous = None
    for block in flattened(document):
        if isinstance(previous, Table | Code):
            console.print()
        if isinstance(block, Table):
            console.print(_grid(block))
        elif isinstance(block, Code):
            console.print(Text("\n").join(map(_text, block.lines())), soft_wrap=True)
        else:
            console.print(Text.assemble(*map(_text, block.spans)), soft_wrap=True)
        previous = block


def _text(span: Span) -> Text:
    return Text(printable(span.text), _STYLES.get(span.tone, ""))


def _grid(table: Table) -> Grid:
    grid = Grid(box=None, show_header=bool(table.headers), padding=(0, 0, 0, 2))
    for header in table.headers or [""] * len(table.rows[0]):
        justify: JustifyMethod = "right" if header in table.numeric else "left"
        grid.add_column(Text(printable(header)), justify=justify, overflow="fold")
    for cells in table.rows:
        grid.add_row(*map(_text, cells))
    return grid
