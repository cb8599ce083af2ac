"""What weighing finds in the parts of one output, and the terms on which it judges them."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

from ubunye_core.compare.clocks import Clocks
from ubunye_core.model.output_policy import OutputPolicy
from ubunye_core.model.wording import Wording

# One part in the baseline, in the candidate and, if there is one, in the baseline's second run.
Sides = Sequence[Any]

# The share of a value by which rounding moves a float64, and a float32.
NOISE, SINGLE_NOISE = 1e-12, 5e-7
# A float that differs between two runs of the baseline may move this many times as far.
WOBBLE = 100


class Reason(Enum):
    """Why a part differs. Each value is the note for it, with a place for the parts' names."""

    NOISE = "float noise"
    TOLERANCE = "within the tolerance"
    TYPES = "other types, with the same values"
    SAME_FILE = "the file has the same bytes"
    ORDER = "another order, which does not count"
    LABELS = "row labels differ, which are not compared"
    IGNORED = "the policy ignores {}"
    CLOCK = "times and ids are left out of {}"
    VOLATILE = "two runs of the baseline differ in {}"
    CHANGED = "{} changed"


class Remark(NamedTuple):
    reason: Reason
    # The part, in words that hold no values, such as "column fare" or "line 3".
    part: str = ""
    column: str | None = None
    move: Wording | None = None

    @property
    def counts(self) -> bool:
        return self.reason in (Reason.VOLATILE, Reason.CHANGED)


@dataclass(frozen=True)
class Terms:
    clocks: Clocks
    policy: OutputPolicy
    # Whether the order of rows and of keys counts.
    is_ordered: bool = False
    is_shown: bool = False
    # It is a CSV or the like, whose cells are text.
    is_text: bool = False
    # A key that is not among these may be data, so a remark does not name it.
    safe_names: Container[str] = ()
    # The names that lead to this part. They may show that it is a timer or an id.
    names: tuple[str, ...] = ()
    part: str = ""
    noise: float = NOISE

    def inside(self, step: str, *names: str) -> "Terms":
        return replace(self, part=self.part + step, names=(*self.names, *names))

    def of_baselines(self) -> "Terms":
        """Return the terms on which the baseline is compared with its second run."""
        return replace(self, clocks=replace(self.clocks, runs=self.clocks.runs[::2]))

    def remark(self, reason: Reason, move: Wording | None = None) -> Remark:
        return Remark(reason, self.part.removeprefix("."), move=move)

    def unexplained(self, is_volatile: bool, move: Wording | None = None) -> Remark:
        return self.remark(Reason.VOLATILE if is_volatile else Reason.CHANGED, move)

    def order(self, is_volatile: bool) -> Remark:
        part = self.part.removeprefix(".")
        words = f"the order of {part}" if part else "the order"
        return self.unexplained(is_volatile)._replace(part=words)


class Block(ABC):
    """A part that its adapter weighs, as a table or an array is."""

    @abstractmethod
    def remarks(self, sides: Sides, terms: Terms) -> Iterator[Remark]:
        """Yield how the sides differ. All are of this class."""


def is_noise(old: Any, new: Any, share: float) -> Any:
    """Return whether two floats differ only as rounding makes them. It takes arrays too."""
    gap = abs(new - old)
    return (gap <= share * abs(old)) & (gap < float("inf")) & ((old % 1 != 0) | (new % 1 != 0))


def is_tolerated(old: Any, new: Any, policy: OutputPolicy) -> Any:
    gap = abs(new - old)
    return (gap <= policy.atol + policy.rtol * abs(old)) & (gap < float("inf")) & (gap > 0)


def as_volatile(remarks: Sequence[Remark]) -> list[Remark]:
    """Return the remarks on something so random that a part of it may be steady only by chance."""
    return [r._replace(reason=Reason.VOLATILE) if r.counts else r for r in remarks]
