"""What a rule has to say."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ubunye_core.model.wording import Shown, Wording

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff

Level = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Finding:
    """What one rule has to say about a run, or about one of its outputs."""

    rule: str
    status: Level
    detail: str
    output: str | None = None
    # True for a warning that something could not be checked. --strict then cannot judge.
    unjudged: bool = False
    # True if the gate cannot judge even without --strict.
    blocking: bool = False
    # The rows that differ. They are shown only on request.
    rows: "Diff | None" = None
    # The change of a value. The detail has the form of it that holds no values.
    wording: Wording | None = None

    def showing(self, shown: Shown) -> "Finding":
        if self.wording:
            detail = self.detail.replace(self.wording.none, text := self.wording.at(shown), 1)
            return replace(self, detail=detail, wording=Wording.plain(text))
        if self.rows and shown != "all":  # the largest difference may be a row's value
            return replace(self, detail=self.detail.replace(self.rows.largest_remark(), ""))
        return self


def growth(before: float, after: float) -> float:
    """Return the relative growth, rounded so that 1.0 -> 1.1 is not over a limit of 0.1."""
    if before == after:
        return 0.0
    return round((after - before) / before, 12) if before else float("inf")


def limited(rule: str, move: str, grown: float, limit: float) -> Finding:
    share = "from zero" if grown == float("inf") else f"{grown:.1%}"
    detail = f"{move} ({share}; the limit is {limit * 100:g}%)"
    return Finding(rule, "fail" if grown > limit else "ok", detail)
