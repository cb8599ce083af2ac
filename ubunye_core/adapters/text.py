"""Text that a cell prints or shows."""

from collections import Counter
from collections.abc import Collection, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ubunye_core.hashing.coarse import text_fingerprint
from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import counted
from ubunye_core.model.redaction import redacted
from ubunye_core.model.wording import Wording
from ubunye_core.plugins.values import ValueAdapter

if TYPE_CHECKING:
    from ubunye_core.store.snapshots.reading import Snapshot

_LONGEST_QUOTED = 80


class TextAdapter(ValueAdapter):
    name = "text"
    kind = "display"
    classes = ("ubunye_core.ShownText",)

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        found, lines = digest([self.name, value.text]), counted(value.text.count("\n") + 1, "line")
        return Fingerprint(method, data_hash=found, exact_hash=found, about=lines)

    def save(self, value: Any, folder: Path) -> None:
        (folder / "text.txt").write_text(value.text, "utf-8", "backslashreplace")

    def load(self, folder: Path) -> str:
        return (folder / "text.txt").read_text("utf-8")

    def comparable(self, snapshot: "Snapshot") -> object:
        from ubunye_core.compare.contents import Lines

        return Lines(self.load(snapshot.open()[0]))

    def coarse(
        self, value: Any, offset: float | None, without: Collection[str]
    ) -> Fingerprint | None:
        return text_fingerprint(value.text, offset)

    def explain(self, old: "Snapshot", new: "Snapshot", typed: Container[str]) -> Wording:
        before, after = (self.load(side.open()[0]).split("\n") for side in (old, new))
        if len(before) != len(after):
            return Wording.plain(f"{len(before):,} → {counted(len(after), 'line')}")
        if Counter(before) == Counter(after):
            return Wording.plain("the same lines in another order")
        pairs = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
        count = f"{len(pairs):,} of {counted(len(after), 'line')}"
        first = " → ".join(repr(redacted(line.strip())[:_LONGEST_QUOTED]) for line in pairs[0])
        return Wording(count, count, f"{count}: {first}")


ADAPTERS = (TextAdapter(),)
