"""How times, sizes, hashes and statuses are written."""

from datetime import datetime, timezone

from ubunye_core.model.statuses import Status
from ubunye_nb.ui.documents.document import Span, Tone

DOT = Span(" · ", "muted")

# A shape for each tone, so that nothing is told by colour alone.
MARKS: dict[Tone, str] = {"ok": "✓", "warn": "!", "fail": "✗", "unknown": "?"}

STATUSES: dict[Status, Span] = {
    "success": Span("success", "ok"),
    "error": Span("error", "fail"),
    "interrupted": Span("interrupted", "warn"),
    "running": Span("running", "warn"),
}


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s"


def instant(moment: datetime) -> str:
    return f"{moment.astimezone(timezone.utc).isoformat(' ')[:19]} UTC"


def count(rows: int | None) -> str:
    return "-" if rows is None else f"{rows:,}"


def size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:,.{min(power, 1)}f} {('bytes', 'KB', 'MB', 'GB', 'TB')[power]}"


def shortened(name: str, most: int) -> str:
    """Cut a name in the middle, because long names tend to differ at their ends."""
    half = most // 2
    return name if len(name) <= most else f"{name[: half - 1]}…{name[-half:]}"


def short_hash(digest: str | None) -> Span:
    if digest is None:
        return Span("none", "muted")
    return Span(digest.rpartition(":")[2][:12], "code", full=digest)
