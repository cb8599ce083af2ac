"""Checking a run against the runs of other dates."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise

from ubunye_core.compare.comparison import Comparison
from ubunye_core.daily.readings import oddities
from ubunye_core.daily.series import Series
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dates import split_date
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.unusual import FEWEST_DATES, DailyCheck, Unusual
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import IndexEntry

# A new level is the usual one once it has this many of the last seven dates.
_DATES_TO_SETTLE = 4
_DATES_OF_A_SETTING = 3
_EDITS = ("code", "config", "environment")


def daily_check(
    store: Store, history: History, run: Receipt, policy: Policy, since: Comparison | None = None
) -> DailyCheck | None:
    """Return None if the run has no `dt`, and its data does not change daily.

    `since` is its comparison with its baseline, if it has one.
    """
    own, has_dt = IndexEntry.of(run), bool(split_date(run.variables.get("dt")))
    series = Series(store, history.runs.entries, own)
    others = series.around(own)
    if not has_dt and len(others) < FEWEST_DATES:
        return None
    profiles = store.profiles.of_run(run.run_id)
    names = [name for name in profiles if has_dt or _changes_daily(series, others, name)]
    if not (has_dt or names):
        return None
    known = [name for name in names if len(series.days(others, name)) >= FEWEST_DATES]
    checked = [name for name in known if policy.for_output(run, name).is_watched]
    unusual: dict[object, Unusual] = {}
    for name in checked:
        for one in _unusual(series, own, others, name, run, policy):
            # A frame and the file that it was saved to would say everything twice.
            unusual.setdefault((profiles[name].data_hash, one.wording), one)
    return DailyCheck(
        date.fromisoformat(own.date),
        sum(bool(profiles and series.run(entry).profiles) for entry in others),
        bool(profiles) or any(map(_is_table_or_number, run.outputs)),
        checked,
        list(unusual.values()),
        is_new_version=any(entry.version != own.version for entry in others[:_DATES_TO_SETTLE]),
        is_new_date=since is not None and _is_only_a_new_date(since, history, others),
    )


def _unusual(
    series: Series,
    own: IndexEntry,
    others: Sequence[IndexEntry],
    output: str,
    run: Receipt,
    policy: Policy,
) -> Iterator[Unusual]:
    settings = policy.for_output(run, output)

    def is_watched(column: str) -> bool:
        return settings.for_column(column).is_watched

    if today := series.run(own).day(output):
        for wording in oddities(output, today, series.days(others, output), is_watched):
            yield Unusual(output, wording, is_of_table=today.profile.rows is not None)


def _is_table_or_number(output: Dataset) -> bool:
    return output.kind is None or (output.about or "").startswith(("int", "float"))


def _changes_daily(series: Series, others: Sequence[IndexEntry], output: str) -> bool:
    """Return whether the output was new on most recent dates, with no edit to explain it."""
    recent = others[: 2 * FEWEST_DATES]
    states = [
        (e.code_hash, d.profile.data_hash) for e in recent if (d := series.run(e).day(output))
    ]
    fresh = sum(one[0] == other[0] and one[1] != other[1] for one, other in pairwise(states))
    return len(states) >= FEWEST_DATES and 2 * fresh >= len(states)


def _is_only_a_new_date(
    comparison: Comparison, history: History, others: Sequence[IndexEntry]
) -> bool:
    """Return whether the runs are of two dates, and nobody has edited anything between them."""
    before, after = comparison.before, comparison.after
    old, new = IndexEntry.of(before), IndexEntry.of(after)
    if (old.date, old.variables) == (new.date, new.variables):
        return False
    if _settings(before) != _settings(after):
        return False
    if any(cause.kind in _EDITS for cause in comparison.blame.causes):
        return False
    moved = [
        name
        for name, now in after.parameters.items()
        if before.parameters.get(name, now) != now and not is_ambient(name)
    ]
    if not moved or len(others) < _DATES_OF_A_SETTING:
        return True
    # A parameter such as the day's path moves on every date. One that had stood still was edited.
    earlier = [history.runs.load(e.run_id).parameters for e in others[:_DATES_OF_A_SETTING]]
    return all(len({parameters.get(name) for parameters in earlier}) > 1 for name in moved)


def _settings(run: Receipt) -> dict[str, object]:
    return {name: value for name, value in run.variables.items() if not split_date(value)}
