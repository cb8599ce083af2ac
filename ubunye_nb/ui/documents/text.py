"""A document as plain text. No line is wrapped, so that a log can be searched."""

from collections.abc import Iterator

from ubunye_nb.ui.documents.document import Code, Document, Table, flattened, printable


def as_text(document: Document) -> str:
    lines: list[str] = []
    for block in flattened(document):
        if isinstance(block, Table):
            lines += [*_rows(block), ""]
        elif isinstance(block, Code):
            lines += [*(printable(span.text) for span in block.lines()), ""]
        else:
            lines.append("".join(printable(span.text) for span in block.spans))
    return "\n".join(map(str.rstrip, lines)).strip("\n")


def _rows(table: Table) -> Iterator[str]:
    texts = [list(map(printable, table.headers))] if table.headers else []
    texts += [[printable(span.text) for span in row] for row in table.rows]
    columns = []
    for number, cells in enumerate(zip(*texts, strict=True)):
        widths = list(map(_width, cells))
        is_number = table.headers and table.headers[number] in table.numeric
        most, pad = max(widths), str.rjust if is_number else str.ljust
        columns.append([pad(c, most + len(c) - w) for c, w in zip(cells, widths, strict=True)])
    return ("  " + "  ".join(row) for row in zip(*columns, strict=True))


def _width(text: str) -> int:
    if text.replace("→", "").isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
