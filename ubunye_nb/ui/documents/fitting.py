"""Keeping what a receipt adds to a saved notebook under a limit, however much the task touched."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ubunye_nb.ui.documents.document import Block, Disclosure, Document, Line, Span, Table
from ubunye_nb.ui.documents.figures import Banner, Bars, Box, Later, Tabs, Toolbar, Trace
from ubunye_nb.ui.documents.formats import shortened
from ubunye_nb.ui.documents.html import as_html
from ubunye_nb.ui.documents.text import as_text

# Under 20 KB, with room for the notebook's own keys.
_MAX_BYTES = 19_000
# Ever tighter limits on the rows in a table, and on the characters in a piece of text.
_LIMITS = ((40, 2000), (12, 300), (5, 100), (2, 40), (0, 12))


def bundle(document: Document) -> dict[str, str]:
    return {"text/html": as_html(document), "text/plain": as_text(document)}


def fitted(document: Document) -> dict[str, str]:
    for rows, characters in _LIMITS:
        shown = bundle(_Shortener(rows, characters).document(document))
        # A notebook file stores each line as a string of its own, indented.
        size = len(json.dumps(shown, ensure_ascii=False).encode())
        if size + 12 * shown["text/plain"].count("\n") <= _MAX_BYTES:
            break
    return shown


class _Shortener:
    def __init__(self, rows: int, characters: int) -> None:
        self._rows, self._characters = rows, characters

    def document(self, document: Document) -> Document:
        return [self._block(block) for block in document]

    def _block(self, block: Block) -> Block:
        match block:
            case Line(spans):
                return Line(self._spans(spans))
            case Table():
                return self._table(block)
            case Disclosure(summary, body):
                # The line matters more than what it opens into.
                line = _Shortener(0, self._characters * 8)._spans(summary.spans)
                return Disclosure(Line(line), self.document(body))
            case Banner(tone, title, body):
                return Banner(tone, self._text(title), self.document(body))
            case Tabs(panels):
                return Tabs({name: self.document(body) for name, body in panels.items()})
            case Toolbar(title, controls):
                return Toolbar(self._spans(title), controls)
            case Later(route, instead):
                return Later(route, self.document(instead))
            case Trace(inputs, task, outputs):
                return Trace([*map(self._box, inputs)], self._box(task), [*map(self._box, outputs)])
            case Bars(bars):
                return Bars([replace(bar, label=self._text(bar.label)) for bar in bars])
        return block

    def _table(self, table: Table) -> Table:
        rows = table.rows
        if table.headers and len(rows) > self._rows:
            quiet = [all(s.tone not in ("warn", "fail", "unknown") for s in row) for row in rows]
            kept = sorted(sorted(range(len(rows)), key=quiet.__getitem__)[: self._rows])
            more = [Span("")] * len(table.headers)
            more[1] = Span(f"and {len(rows) - self._rows:,} more", "muted")
            rows = [*(rows[number] for number in kept), more]
        return replace(table, rows=list(map(self._spans, rows)))

    def _box(self, box: Box) -> Box:
        return replace(box, name=self._text(box.name), detail=self._text(box.detail))

    def _spans(self, spans: Sequence[Span]) -> list[Span]:
        cut = self._text
        return [replace(s, text=cut(s.text), full=s.full and cut(s.full)) for s in spans]

    def _text(self, text: str) -> str:
        return shortened(text, self._characters)
