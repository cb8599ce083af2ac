"""The value adapter: all that the rest of the code knows about one kind of value."""

import ast
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.model.digests import digest
from ubunye_core.model.wording import Wording

if TYPE_CHECKING:
    from ubunye_core.model.profiles import Profile
    from ubunye_core.runtime.plan import Plan
    from ubunye_core.runtime.tracker import Tracker
    from ubunye_core.store.snapshots.reading import Snapshot

Namespace = Mapping[str, Any]
# What a notebook showed for a value, by MIME type.
Bundle = Mapping[str, Any]


class NotKeptError(Exception):
    """A value gets no snapshot. The message says why, and quotes no data."""


class SharedColumn(NamedTuple):
    """A file that is stored once, however many snapshots have it."""

    # The XXH3-128 of its bytes.
    tag: str
    size: int
    write: Callable[[Path], None]


class Packed(NamedTuple):
    """A value that is ready to be written into a snapshot's folder."""

    kind: str
    write: Callable[[Path], None]
    # JSON that says how to read the files back.
    layout: dict[str, Any]
    # Zero if the size is known only once it is written.
    size: int = 0
    # Whatever tells apart two values that have the same exact hash and layout.
    residue: str = ""
    columns: Sequence[SharedColumn] = ()
    # Of a table's rows as they lie in memory, which no two different tables have in common.
    checksums: Sequence[str] = ()


def is_any_of(cls: type, names: Collection[str]) -> bool:
    """Return whether the class or a base is named, as `package.Class` or by its full path."""
    return any(
        f"{module}.{base.__name__}" in names
        for base in cls.__mro__
        for module in (str(base.__module__), str(base.__module__).partition(".")[0])
    )


class ValueAdapter:
    """Subclass it to have a kind of value recorded. docs/extending.md has an example."""

    # The `format` that a receipt gives such a value.
    name: str
    # The classes that it adapts. They are named, so that their library need not be imported.
    classes: Collection[str]
    kind = "object"

    def content(self, value: Any) -> object:
        """Return JSON data that is the same, in any process, exactly when the values are equal."""
        raise NotImplementedError

    def save(self, value: Any, folder: Path) -> None:
        """Write the value into an empty folder. Without this, it has a hash and no snapshot."""
        raise NotKeptError(f"the adapter {self.name} saves nothing")

    def load(self, folder: Path) -> Any:
        raise NotImplementedError

    def describe_change(self, old: Any, new: Any) -> str | None:
        """Return a few words for the gate's output. They must quote no data."""
        return None

    # The defaults below suit any value that is held in this process.

    # A lazy value is a plan, and is computed anew each time that it is used.
    is_lazy = False
    # Its engine reaches places that this process cannot, such as a cluster's disks.
    is_distributed = False
    # A pickle gives it back as it was.
    pickles_whole = True
    # Attributes that the hash leaves out. Code that reads one gets it as a parameter.
    unhashed_attributes: Collection[str] = ()
    # The library's settings that can change a result. A run records them as parameters.
    settings: Collection[str] = ()
    # The kinds of snapshot that it restores, if they differ from its name.
    snapshot_kinds: Collection[str] = ()

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        found = digest([self.name, self.content(value)])
        return Fingerprint(method, None, digest(self.name), found, exact_hash=found)

    def recognises(self, cls: type) -> bool:
        return is_any_of(cls, self.classes)

    def is_view(self, value: Any) -> bool:
        """Return whether a write to this value changes another, whose memory it shares."""
        return False

    def pack(self, value: Any) -> Packed:
        """Prepare the value for a snapshot. Raises NotKeptError."""
        return Packed(self.name, partial(self.save, value), {})

    def pack_shown(self, value: Any, bundle: Bundle) -> Packed:
        """Prepare a value that a notebook has shown, and so may have drawn already."""
        return self.pack(value)

    def presentation(self, bundle: Bundle) -> str | None:
        """Return what a reader sees of a shown value that its hash leaves out, if anything."""
        return None

    def explain(self, old: "Snapshot", new: "Snapshot", typed: Container[str]) -> Wording | None:
        """Say how two kept versions differ. `typed` has the names and texts in the task's code."""
        text = self.describe_change(*(self.restore(side, {}, False) for side in (old, new)))
        return Wording.plain(text) if text else None

    def comparable(self, snapshot: "Snapshot") -> object:
        """Return a kept version as JSON data or blocks, to be weighed part by part.

        It must hold all that the hash covers. With None, the value is weighed as a whole.
        """
        return self.content(self.restore(snapshot, {}, False))

    def coarse(
        self, value: Any, offset: float | None, without: Collection[str]
    ) -> Fingerprint | None:
        """Return its hashes once `hashing.coarse` has rounded its floats, if it has any.

        A table leaves out the columns in `without`, and with no `offset` is not rounded.
        """
        return None

    def profile(self, value: Any) -> "Profile | None":
        """Return statistics to compare with those of other dates. It must be quick at any size."""
        return None

    def restore(self, snapshot: "Snapshot", namespace: Namespace, exact_type: bool) -> Any:
        """Return the value. Unless `exact_type`, one of another type may stand in for it."""
        return self.load(snapshot.open()[0])

    def tracker_class(self) -> "type[Tracker] | None":
        """Return the class that records a run's values, if the default one will not do."""
        return None

    def current_settings(self, namespace: Namespace) -> dict[str, str]:
        """Return the `repr` of each of `settings`, if the library is running."""
        return {}

    def claims_sources(self, plan: "Plan", code: Sequence[ast.stmt], namespace: Namespace) -> bool:
        """Return whether the declared sources must be read with this library, and not pandas."""
        return False
