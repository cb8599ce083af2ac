"""The gate's answer for a pull request, with every finding folded away below it."""

from ubunye_core.gate.verdicts import GateReport
from ubunye_nb.ui.documents.answer import answer_document
from ubunye_nb.ui.documents.document import Disclosure, line
from ubunye_nb.ui.documents.gate import verdict_blocks
from ubunye_nb.ui.documents.markdown import as_markdown

# GitHub drops a step's summary whole if it is over 1 MiB.
MOST_BYTES = 900_000
_CUT = "The rest is too long for a summary. The gate's `--verbose` and `--report` have it all.\n"


def summary_markdown(report: GateReport, show_rows: bool, room: int = MOST_BYTES) -> str:
    """Return Markdown of at most `room` bytes, which loses its last blocks if it has to."""
    every = Disclosure(line("Every finding"), verdict_blocks(report))
    parts, room = ["\n### "], room - len(_CUT) - len("\n### ")
    for block in (*answer_document(report, show_rows), *[every] * bool(report.verdicts)):
        text = as_markdown([block])
        if (room := room - len(text.encode())) < 0:
            return "".join([*parts, _CUT])
        parts += [text] if text.strip() else []
    return "".join(parts)
