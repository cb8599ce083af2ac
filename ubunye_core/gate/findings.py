"""What a rule has to say."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ubunye_core.model.wording import Shown, Wording

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff

Level = Literal["ok", "warn", "fail"]
# What a finding says of an output. `changed` is for a result, and `lead` for an intermediate.
# `guessed` is text that seems volatile, which a second run of the base would settle.
# `new date` is a change that the policy expects, because the data is of another date.
Nature = Literal["changed", "lead", "volatile", "guessed", "unmeasured", "harmless", "new date"]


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
    nature: Nature | None = None
    # The detail without its cause and advice.
    what: str | None = None

    @classmethod
    def harmless(cls, rule: str, what: str, output: str | None) -> "Finding":
        return cls(rule, "ok", what, output, nature="harmless", what=what)

    @classmethod
    def volatile(cls, what: str, output: str | None) -> "Finding":
        return cls("data", "warn", what, output, unjudged=True, nature="volatile", what=what)

    @classmethod
    def removed_task(cls, detail: str) -> "Finding":
        return cls("task", "fail", detail, nature="changed", what="it no longer runs")

    def showing(self, shown: Shown) -> "Finding":
        if self.wording:
            old, new = self.wording.none, self.wording.at(shown)
        elif self.rows and shown != "all":  # the largest difference may be a row's value
            old, new = self.rows.largest_remark(), ""
        else:
            return self
        detail, what = (text.replace(old, new, 1) for text in (self.detail, self.what or ""))
        return replace(
            self, detail=detail, what=what or None, wording=self.wording and Wording.plain(new)
        )


def growth(before: float, after: float) -> float:
    """Return the relative growth, rounded so that 1.0 -> 1.1 is not over a limit of 0.1."""
    if before == after:
        return 0.0
    return round((after - before) / before, 12) if before else float("inf")


def limited(rule: str, move: str, grown: float, limit: float) -> Finding:
    share = "from zero" if grown == float("inf") else f"{grown:.1%}"
    detail = f"{move} ({share}; the limit is {limit * 100:g}%)"
    return Finding(rule, "fail" if grown > limit else "ok", detail)
