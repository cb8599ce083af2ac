"""A kernel's frames as they are now, set against the receipts."""

from typing import Any

from ubunye_core.hashing.result import checked_method
from ubunye_core.inference.paths import frames_in, root_of
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of, is_lazy
from ubunye_core.runtime.datasets import Location, measured, unmeasured
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.real_names import RealNames
from ubunye_core.store.versions import Tables, TableVersion


class LiveValues:
    """Good until any code runs: it hashes each frame once."""

    def __init__(self, namespace: dict[str, Any], tables: Tables, names: RealNames) -> None:
        self._namespace, self._tables, self._names = namespace, tables, names
        self._hashed: dict[tuple[int, str], tuple[Any, Dataset]] = {}

    def frame(self, label: str) -> Any:
        """None if there is none."""
        label = self._names.reveal(label)
        root = root_of(label)
        return (frames_in(root, self._namespace.get(root)) or {}).get(label)

    def holds(self, frame: Any, recorded: Dataset) -> bool:
        # A lazy frame that was too large to hash still is.
        if not recorded.data_hash and (is_lazy(frame) or not recorded.exact_hash):
            return False
        method = checked_method("rows-v1" if recorded.hash_method == "rows-v1" else "rows-x1")
        if (id(frame), method) not in self._hashed:
            blank = unmeasured(recorded.name, "input", Location(adapter_of(frame).name))
            now = measured(blank, frame, method)
            self._hashed[id(frame), method] = (frame, now)
        return same_content(self._hashed[id(frame), method][1], recorded)

    def maker(self, label: str, frame: Any) -> TableVersion | None:
        """The latest HEAD of this name that the frame equals."""
        heads = (
            table.head for table in self._tables.all if name_key(table.output) == name_key(label)
        )
        newest_first = sorted(heads, key=lambda head: head.run.ended, reverse=True)
        return next((head for head in newest_first if self.holds(frame, head.dataset)), None)
