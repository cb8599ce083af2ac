"""A kernel's frames as they are now, set against the receipts."""

from typing import Any

from ubunye_core.hashing.result import Method
from ubunye_core.inference.paths import frames_in, root_of
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of, is_lazy
from ubunye_core.runtime.datasets import Location, measured, unmeasured
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.real_names import RealNames
from ubunye_core.store.versions import Tables, TableVersion


class LiveValues:
    """The frames in a namespace. Each is hashed once, so this is valid until any code runs."""

    def __init__(self, namespace: dict[str, Any], tables: Tables, names: RealNames) -> None:
        self._namespace, self._tables, self._names = namespace, tables, names
        self._hashed: dict[tuple[int, str], tuple[Any, Dataset]] = {}

    def frame(self, label: str) -> Any:
        """Return the frame with this label, or None."""
        label = self._names.reveal(label)
        root = root_of(label)
        return (frames_in(root, self._namespace.get(root)) or {}).get(label)

    def holds(self, frame: Any, recorded: Dataset) -> bool:
        # A lazy frame that was too large to hash then is too large now.
        if not recorded.data_hash and (is_lazy(frame) or not recorded.exact_hash):
            return False
        method: Method = "rows-v1" if recorded.hash_method == "rows-v1" else "rows-x1"
        if (id(frame), method) not in self._hashed:
            blank = unmeasured(recorded.name, "input", Location(adapter_of(frame).name))
            self._hashed[id(frame), method] = (frame, measured(blank, frame, method))
        return same_content(self._hashed[id(frame), method][1], recorded)

    def matching_head(self, label: str, frame: Any) -> TableVersion | None:
        """Return the newest HEAD of this name that the frame equals."""
        heads = (t.head for t in self._tables.all if name_key(t.output) == name_key(label))
        newest_first = sorted(heads, key=lambda head: head.run.ended, reverse=True)
        return next((head for head in newest_first if self.holds(frame, head.dataset)), None)
