"""A kernel's values as they are now, set against the receipts."""

from collections import defaultdict
from functools import cached_property
from itertools import islice
from typing import Any

from ubunye_core.hashing.result import Method
from ubunye_core.inference.paths import MOST_ITEMS, frames_in, members
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of, is_lazy
from ubunye_core.plugins.values import is_any_of
from ubunye_core.runtime.datasets import Location, measured, unmeasured
from ubunye_core.store.link_keys import same_content
from ubunye_core.store.real_names import RealNames
from ubunye_core.store.versions import Tables, TableVersion

# Stands for a variable that does not exist. None cannot, because it is a value.
ABSENT: Any = object()

_GENERATORS = ("random.Random", "numpy.Generator", "numpy.RandomState", "torch.Generator")


def is_random_generator(value: object) -> bool:
    return is_any_of(type(value), _GENERATORS)


class LiveValues:
    """The values in a namespace. Each is hashed once, so this is valid until any code runs."""

    def __init__(self, namespace: dict[str, Any], tables: Tables, names: RealNames) -> None:
        self._namespace, self._tables, self._names = namespace, tables, names
        self._hashed: dict[tuple[int, str], tuple[Any, Dataset]] = {}

    def value(self, label: str) -> Any:
        """Return the value with a label such as `models["a"]`, or ABSENT."""
        label = self._names.reveal(label)
        whole = self._namespace.get(root := root_of(label), ABSENT)
        reached, value = root, whole
        while reached != label and value is not ABSENT:
            parts = (
                (s.after(reached), part) for s, part in islice(members(value) or (), MOST_ITEMS)
            )
            reached, value = next((p for p in parts if _leads_to(p[0], label)), (label, ABSENT))
        # Two frames whose keys are written alike are told apart by a number.
        return (frames_in(root, whole) or {}).get(label, ABSENT) if "#" in label else value

    def holds(self, value: Any, recorded: Dataset) -> bool:
        adapter = adapter_of(value)
        if value is ABSENT or adapter.kind != (recorded.kind or "table"):
            return False
        # A lazy frame that was too large to hash then is too large now.
        if not recorded.data_hash and (is_lazy(value) or not recorded.exact_hash):
            return False
        method: Method = "rows-v1" if recorded.hash_method == "rows-v1" else "rows-x1"
        if (id(value), method) not in self._hashed:
            blank = unmeasured(recorded.name, "input", Location(adapter.name))
            self._hashed[id(value), method] = (value, measured(blank, value, method))
        return same_content(self._hashed[id(value), method][1], recorded)

    def matching_head(self, label: str) -> TableVersion | None:
        """Return the newest HEAD that this value equals, or else one that its variable equals."""
        for name in dict.fromkeys([label, root_of(label)]):
            value = self.value(name)
            for head in self._heads.get(name_key(name), ()):
                if head.dataset.location == MEMORY and self.holds(value, head.dataset):
                    return head
        return None

    @cached_property
    def _heads(self) -> dict[str, list[TableVersion]]:
        found = defaultdict(list)
        for table in sorted(self._tables.all, key=lambda table: -table.head.entry.ended):
            found[name_key(table.output)].append(table.head)
        return found


def _leads_to(start: str, label: str) -> bool:
    return label == start or label.startswith((f"{start}.", f"{start}["))
