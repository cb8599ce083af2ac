"""Saying how two outlines differ: the key, position or attribute, and its move."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ubunye_core.adapters.values.outline import Entry, read_numbers, read_outline
from ubunye_core.adapters.values.phrases import joined, key_name, scalar_move
from ubunye_core.model.errors import counted
from ubunye_core.model.wording import Wording

_MOST_LISTED = 3
_CHANGED, _REORDERED = Wording.plain("changed"), Wording.plain("in another order")
_Pair = tuple[Wording, Entry | None, Entry | None]


class _Change(NamedTuple):
    path: tuple[Wording, ...]
    what: Wording


def explain(old: Path, new: Path, typed: Container[str]) -> Wording | None:
    """Say how the values outlined in two folders differ, or return None if they do not."""
    changes = _Comparison(old, new, typed).changes(read_outline(old), read_outline(new), ())
    # A setting or a score says more than what lies deep inside, or is private.
    changes.sort(key=lambda c: (any(step.all.startswith("._") for step in c.path), len(c.path)))
    lines = [_line(change) for change in changes[:_MOST_LISTED]]
    if (more := len(changes) - _MOST_LISTED) > 0:
        lines.append(Wording.plain(f"and {more:,} more"))
    return joined(lines, "; ") if lines else None


def _line(change: _Change) -> Wording:
    path = Wording(*(text.removeprefix(".") for text in joined(change.path, "")))
    path = Wording(*("an attribute" if text == "…" else text for text in path))
    return joined([path, change.what], " ")


@dataclass(frozen=True)
class _Comparison:
    old_folder: Path
    new_folder: Path
    typed: Container[str]

    def changes(self, old: Entry, new: Entry, path: tuple[Wording, ...]) -> list[_Change]:
        if old.digest == new.digest:
            return [] if old.order == new.order else [_Change(path, _REORDERED)]
        if (what := self._as_a_whole(old, new)) is not None:
            return [_Change(path, what)]
        found: list[list[_Change]] = []
        for name, was, now in self._pairs(old, new):
            below = (*path, name) if name.all else path
            if was is None or now is None:
                found.append([_Change(below, Wording.plain("added" if now else "removed"))])
            elif was.digest != now.digest:
                found.append(self.changes(was, now, below))
        if path and len(found) > _MOST_LISTED and new.form != "attributes":
            total = max(old.size, new.size, len(found))
            return [_Change(path, Wording.plain(f"{len(found):,} of {counted(total, 'item')}"))]
        # With the same parts, all that can differ is an order that counts.
        plain = _CHANGED if new.label == "function" or not new.values else _REORDERED
        return [change for changes in found for change in changes] or [_Change(path, plain)]

    def _as_a_whole(self, old: Entry, new: Entry) -> Wording | None:
        """Return the change, unless it is better told part by part."""
        if "scalar" in (old.form, new.form):
            return scalar_move(old, new)
        if (old.label, old.form) != (new.label, new.form):
            return (
                Wording.plain(f"{old.label} → {new.label}") if old.label != new.label else _CHANGED
            )
        if old.form == "set" and old.is_opened and new.is_opened:
            was, now = ({item.digest for item in side.values} for side in (old, new))
            return Wording.plain(
                f"{counted(len(now - was), 'item')} added, {len(was - now):,} removed"
            )
        if old.size != new.size and not (old.keys or new.keys):
            return Wording.plain(f"{old.size:,} → {counted(new.size, 'item')}")
        if (moved := self._numbers(old, new)) is not None:
            return moved
        if not (old.is_opened and new.is_opened):
            return _CHANGED
        is_shuffled = old.form == "sequence" and _sorted(old.values) == _sorted(new.values)
        return _REORDERED if is_shuffled else None

    def _numbers(self, old: Entry, new: Entry) -> Wording | None:
        is_sparse = old.label.startswith("sparse ") and len(old.values) == len(new.values) == 3
        sides = [side.values if is_sparse else [side] for side in (old, new)]
        starts = [[e.numbers_at for e in side if e.numbers_at is not None] for side in sides]
        if list(map(len, starts)) != list(map(len, sides)):
            return None
        from ubunye_core.adapters.values.differences import dense_change, sparse_change

        was = [read_numbers(self.old_folder, start) for start in starts[0]]
        now = [read_numbers(self.new_folder, start) for start in starts[1]]
        return sparse_change(was, now) if is_sparse else dense_change(was[0], now[0])

    def _pairs(self, old: Entry, new: Entry) -> Iterator[_Pair]:
        if old.form == "sequence":
            for position, pair in enumerate(zip(old.values, new.values, strict=True)):
                yield Wording.plain(f"[{position}]"), *pair
            return
        was, now = (
            {key.digest: value for key, value in zip(side.keys, side.values, strict=True)}
            for side in (old, new)
        )
        for digest, key in {key.digest: key for key in (*new.keys, *old.keys)}.items():
            yield key_name(key, new, self.typed), was.get(digest), now.get(digest)


def _sorted(entries: Sequence[Entry]) -> list[str]:
    return sorted(entry.digest for entry in entries)
