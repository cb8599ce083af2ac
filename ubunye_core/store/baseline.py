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
    """Return each task's receipt. An unreadable one may be a missing task's: raise UbunyeError."""
    found: dict[TaskName, Exported] = {}
    for path in sorted(folder.glob(_RECEIPTS)):
        receipt = read_receipt(path)
        if other := found.get(receipt.task):
            raise UbunyeError(
                f"{other.path} and {path} are both receipts of {receipt.task.short}. Delete one."
            )
        found[receipt.task] = Exported(path, receipt)
    return found


def write_baseline(folder: Path, receipts: Sequence[Receipt]) -> list[Exported]:
    owners: dict[str, TaskName] = {}
    for path in folder.glob(_RECEIPTS):
        with suppress(UbunyeError):  # an unreadable file, say after a merge, may be replaced
            owners[folded(str(path))] = read_receipt(path).task
    written = []
    for receipt in receipts:
        usecase, package, name = receipt.task
        path = folder / usecase / package / f"{name}.json"
        # Sales.json and sales.json are one file once the folder is cloned on macOS or Windows.
        suffixed = path.with_stem(f"{name}~{digest(receipt.task)[-8:]}")
        if suffixed.exists() or owners.setdefault(folded(str(path)), receipt.task) != receipt.task:
            path = suffixed
        write_atomically(path, receipt.to_json())
        written.append(Exported(path, receipt))
    return written
