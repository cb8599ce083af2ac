"""A document as static HTML: no script, and readable where a viewer strips the styles."""

from collections.abc import Sequence
from html import escape

from ubunye_nb.views.document import Code, Disclosure, Document, Line, Span, Table, printable

# Colours are mixed with the text colour, so that they suit any light or dark theme.
_STYLE = (
    ".ubunye.ubunye{font-size:13px;line-height:1.6;overflow-x:auto;"
    "font-family:var(--jp-ui-font-family,system-ui,sans-serif)}"
    ".ubunye summary{cursor:pointer}"
    ".ubunye details>div{margin:6px 0 4px 4px;padding-left:12px;border-left:2px solid #8885}"
    ".ubunye.ubunye table{margin:6px 0 10px;border:0;border-collapse:collapse;font-size:12px;"
    "table-layout:auto;color:inherit}"
    ".ubunye.ubunye.ubunye tr{background:none;border:0}"
    ".ubunye.ubunye :is(td,th){padding:2px 18px 2px 0;border:0;text-align:left;"
    "vertical-align:baseline;white-space:nowrap}"
    ".ubunye.ubunye .u-long{white-space:normal;overflow-wrap:anywhere;min-width:22ch}"
    ".ubunye.ubunye th{border-bottom:1px solid #8885;font-weight:600}"
    ".ubunye.ubunye .u-num{text-align:right;font-variant-numeric:tabular-nums}"
    ".ubunye.ubunye pre{margin:4px 0 12px;padding:6px 10px;background:#8881;white-space:pre}"
    ".u-strong{font-weight:600}.u-muted{opacity:.72}"
    ".u-code{font-family:var(--jp-code-font-family,monospace)}"
    ".u-ok{color:color-mix(in srgb,#17a34a 70%,currentColor)}"
    ".u-warn{color:color-mix(in srgb,#d97706 72%,currentColor)}"
    ".u-fail{color:color-mix(in srgb,#ef3030 75%,currentColor)}"
)
_LONGEST_UNWRAPPED = 24


def as_html(document: Document) -> str:
    # Without the last two classes, Jupyter typesets "price $ and cost $" as mathematics.
    classes = "ubunye tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{_STYLE}</style>{_blocks(document)}</div>'


def _blocks(document: Document) -> str:
    parts = []
    for block in document:
        match block:
            case Line(spans):
                parts.append(f"<div>{_spans(spans)}</div>")
            case Table():
                parts.append(_table(block))
            case Code():
                parts.append(f"<pre>{'<br>'.join(map(_span, block.lines()))}</pre>")
            case Disclosure(summary, body):
                inner = f"<summary>{_spans(summary.spans)}</summary><div>{_blocks(body)}</div>"
                parts.append(f"<details>{inner}</details>")
    return "".join(parts)


def _spans(spans: Sequence[Span]) -> str:
    return "".join(map(_span, spans))


def _span(span: Span) -> str:
    text = escape(printable(span.text))
    title = f' title="{escape(printable(span.full))}"' if span.full else ""
    return text if span.tone == "plain" else f'<span class="u-{span.tone}"{title}>{text}</span>'


def _table(table: Table) -> str:
    numeric = {number for number, header in enumerate(table.headers) if header in table.numeric}

    def cell(tag: str, number: int, span: Span) -> str:
        kind = "num" if number in numeric else "long" if len(span.text) > _LONGEST_UNWRAPPED else ""
        opening = f'<{tag} class="u-{kind}">' if kind else f"<{tag}>"
        return f"{opening}{_span(span)}</{tag}>"

    def row(tag: str, spans: Sequence[Span]) -> str:
        return f"<tr>{''.join(cell(tag, *numbered) for numbered in enumerate(spans))}</tr>"

    head = row("th", [Span(header) for header in table.headers]) if table.headers else ""
    return f"<table>{head}{''.join(row('td', cells) for cells in table.rows)}</table>"
