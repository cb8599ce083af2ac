"""What the runs of other dates say about a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from ubunye_core.model.wording import Wording

# A week, so that each weekday has been seen.
FEWEST_DATES = 7


@dataclass(frozen=True)
class Unusual:
    output: str
    # Such as "amount is 100 times its usual level". For a number, it starts with its name.
    wording: Wording
    is_of_table: bool


@dataclass(frozen=True)
class DailyCheck:
    date: date
    # How many other dates have profiles to compare with.
    dates: int
    # False if the run made no table and no number.
    is_watchable: bool
    # The outputs that had enough of them.
    checked: Sequence[str] = ()
    unusual: Sequence[Unusual] = ()
    # The task's version has just changed, so a new level may be intended.
    is_new_version: bool = False
    # Only its date and that date's data set it apart from its baseline, so a change is no news.
    is_new_date: bool = False
