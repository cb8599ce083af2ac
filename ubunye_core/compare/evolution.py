"""How a table's columns and a task's code changed from version to version."""

from dataclasses import dataclass, field
from itertools import pairwise

from ubunye_core.compare.changes import DatasetChange, dataset_change
from ubunye_core.store.history import History
from ubunye_core.store.versions import TableHistory, TableVersion


@dataclass(frozen=True)
class CodeVersion:
    # It counts from 1. Comments and layout do not raise it, and restored code gets its old number.
    number: int
    # The consecutive successful runs of this code.
    run_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TableStep:
    version: TableVersion
    code_version: int
    # How it differs from the version before, if there is one.
    change: DatasetChange | None


def code_versions(history: History) -> list[CodeVersion]:
    """Return an entry for each time that the code changed, oldest first."""
    numbers: dict[str | None, int] = {}
    found: list[CodeVersion] = []
    for run in history.successes():
        number = numbers.setdefault(run.code_hash, len(numbers) + 1)
        if not found or found[-1].number != number:
            found.append(CodeVersion(number))
        found[-1].run_ids.append(run.run_id)
    return found


def table_steps(table: TableHistory) -> list[TableStep]:
    history = table.head.history
    code = {run_id: entry.number for entry in code_versions(history) for run_id in entry.run_ids}
    changes = [dataset_change(old.dataset, new.dataset) for old, new in pairwise(table.versions)]
    return [
        TableStep(version, code[version.run.run_id], change)
        for version, change in zip(table.versions, [None, *changes], strict=True)
    ]
