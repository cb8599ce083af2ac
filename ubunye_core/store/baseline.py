"""A baseline folder: one exported receipt for each task, meant to be committed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, folded
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.receipt_files import read_receipt

_RECEIPTS = "[!.]*/[!.]*/[!.]*.json"


@dataclass(frozen=True)
class Exported:
    path: Path
    receipt: Receipt


def read_baseline(folder: Path) -> dict[TaskName, Exported]:
    """Raises UbunyeError if any receipt is unreadable: it might be that of a missing task."""
    found: dict[TaskName, Exported] = {}
    for path in sorted(folder.glob(_RECEIPTS)):
        receipt = read_receipt(path)
        if twin := found.get(receipt.task):
            raise UbunyeError(
                f"{twin.path} and {path} are both receipts of {receipt.task.short}. Delete one."
            )
        found[receipt.task] = Exported(path, receipt)
    return found


def write_baseline(folder: Path, receipts: Sequence[Receipt]) -> list[Exported]:
    owners = {folded(str(path)): task for path, task in _owners(folder)}
    written = []
    for receipt in receipts:
        usecase, package, name = receipt.task
        path = folder / usecase / package / f"{name}.json"
        # Sales.json and sales.json are one file once the folder is cloned on macOS or Windows.
        marked = path.with_stem(f"{name}~{digest(receipt.task)[-8:]}")
        if marked.exists() or owners.setdefault(folded(str(path)), receipt.task) != receipt.task:
            path = marked
        write_atomically(path, receipt.to_json())
        written.append(Exported(path, receipt))
    return written


def _owners(folder: Path) -> list[tuple[Path, TaskName]]:
    """Whose receipt each file is. One that is unreadable, say after a merge, may be replaced."""
    owners = []
    for path in folder.glob(_RECEIPTS):
        with suppress(UbunyeError):
            owners.append((path, read_receipt(path).task))
    return owners
