"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable
from html import escape

from ubunye_nb.ui.documents.document import (
    Code,
    Disclosure,
    Document,
    Figure,
    Span,
    Table,
    printable,
)

# An underscore inside a word is not emphasis, and `daily_sales` should stay easy to read.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def as_markdown(document: Document) -> str:
    blocks = []
    for block in document:
        if isinstance(block, Figure):
            blocks.append(as_markdown(block.plain()).rstrip())
        elif isinstance(block, Disclosure):
            summary = escape("".join(span.text for span in block.summary.spans))
            body = as_markdown(block.body)
            blocks.append(f"<details><summary>{summary}</summary>\n\n{body}</details>")
        elif isinstance(block, Table):
            headers = [_span(Span(header)) for header in block.headers] or [""] * len(block.rows[0])
            rows = [_row(headers), _row("---" for _ in headers)]
            blocks.append("\n".join(rows + [_row(map(_span, cells)) for cells in block.rows]))
        elif isinstance(block, Code):
            blocks.append("\n".join(f"    {printable(span.text)}" for span in block.lines()))
        else:
            blocks.append("".join(_code(s) if s.tone == "code" else _span(s) for s in block.spans))
    return "\n\n".join(blocks) + "\n\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _code(span: Span) -> str:
    """Return a span as inline code. Do not use it in a table, where a `|` would end the cell."""
    fence = "`" * (max(map(len, re.findall("`+", span.text)), default=0) + 1)
    return f"{fence} {printable(span.text)} {fence}"


def _span(span: Span) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", printable(span.text))
    return f"**{text}**" if span.tone in ("strong", "fail") and text == text.strip() else text
