"""Profiling a run's outputs, for the runs of other dates to be compared with."""

from collections.abc import Callable
from contextlib import suppress

from ubunye_core.compare.models import with_metrics
from ubunye_core.model.logs import log_fault
from ubunye_core.model.profiles import Profile
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store.profiles import ProfileStore


class Profiler:
    """Holds profiles by content, because an output gets its final name only when the run ends."""

    def __init__(self, store: ProfileStore, keeps_values: bool) -> None:
        self._store, self._keeps_values = store, keeps_values
        self._found: dict[tuple[str | None, str | None], Profile | None] = {}

    def add(self, dataset: Dataset, profile: Callable[[], Profile | None]) -> None:
        if self._keeps_values and dataset.data_hash and _content(dataset) not in self._found:
            try:
                self._found[_content(dataset)] = profile()
            except Exception:  # a table still has its row count
                log_fault(f"profiling {dataset.name}")

    def save(self, run: Receipt) -> None:
        """Save the profiles of a run that has succeeded, under its receipt's names."""
        if run.cached:
            outputs = self._store.of_run(run.cached.run_id)
        else:
            judged = (o for o in with_metrics(run).outputs if not o.never_compared)
            outputs = {o.name: profile for o in judged if (profile := self._profile_of(o))}
        if outputs:
            with suppress(OSError):
                self._store.save(run.run_id, outputs)

    def _profile_of(self, output: Dataset) -> Profile | None:
        profile = self._found.get(_content(output))
        if output.number is not None:
            profile = Profile(number=output.number)
        elif profile is None and output.kind is None and output.row_count is not None:
            profile = Profile(rows=output.row_count)
        if profile is None or (output.incidental and output.kind):
            return None
        if profile.columns:
            profile = _with_receipts_names(profile, output)
        return profile.replace(data_hash=output.data_hash)


def _content(dataset: Dataset) -> tuple[str | None, str | None]:
    return dataset.data_hash, dataset.schema_hash


def _with_receipts_names(profile: Profile, output: Dataset) -> Profile:
    """A column that is named after a value has a pseudonym, which is safe to show anywhere."""
    names = {name_key(column.name): column.name for column in output.columns or ()}
    columns = (profile.columns or {}).items()
    return profile.replace(columns={names[k]: c for n, c in columns if (k := name_key(n)) in names})
