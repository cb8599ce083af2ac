"""A document on a terminal: in colour, and wrapped to its width."""

from rich.console import Console, JustifyMethod
from rich.table import Table as Grid
from rich.text import Text

from ubunye_nb.ui.documents.document import Code, Document, Span, Table, Tone, flattened, printable

_STYLES: dict[Tone, str] = {
    "strong": "bold",
    "muted": "dim",
    "ok": "green",
    "warn": "yellow",
    "fail": "red",
    "unknown": "magenta italic",
}


def print_in_colour(document: Document) -> None:
    console = Console()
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
