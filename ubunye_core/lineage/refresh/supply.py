"""Giving a name the value that Run All would, from where it is kept or by running cells again."""

import os
from dataclasses import dataclass, field
from typing import Any

from ubunye_core.lineage.executions.execution import ABSENT, VOLATILE, is_file
from ubunye_core.lineage.executions.values import Value
from ubunye_core.lineage.flow.notebook import LiveCells
from ubunye_core.lineage.flow.run_all import Slot
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, is_ambient
from ubunye_core.model.errors import UbunyeError
from ubunye_core.runtime.ambient import set_ambient
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import read_snapshot
from ubunye_core.store.versions import TableVersion

_Key = tuple[str, str]


class UnavailableError(Exception):
    """A value that was thought to be kept is not. Plan again."""


@dataclass
class Supply:
    """It lasts for one refresh. Set `cells` anew whenever code has run."""

    kernel: KernelState
    store: Store
    cells: LiveCells
    # The objects that have had to make way, by name and signature.
    _set_aside: dict[_Key, Any] = field(default_factory=dict)
    _unreadable: set[_Key] = field(default_factory=set)

    def plan(self, needs: dict[str, Slot | None], tied: set[str]) -> list[Step]:
        """Return the cells that must run before these needs can be met, in order."""
        chosen: set[Step] = set()
        visits, size = self.cells.run_all.visits, -1
        # Running one cell may disturb a value that another was to find in place.
        while size != len(chosen):
            size = len(chosen)
            touched = {n for s in chosen for n in (*visits[s].needs, *self._writes(s))}
            for wanted, shared in [
                (needs, tied),
                *((visits[s].needs, visits[s].tied) for s in chosen),
            ]:
                is_intact = not shared & touched and self._is_intact(wanted, shared)
                for name, slot in wanted.items():
                    must_tie = slot and name in shared and slot.is_tied and not is_intact
                    if slot and (must_tie or not self._can_give(name, slot, name in touched)):
                        chosen.add(slot.step)
        return [step for step in self.cells.steps if step in chosen]

    def is_live(self, value: Value) -> bool:
        live = self.cells.values.live.get(value.name)
        if is_file(value.name) and self.cells.checks.is_tampered(value.name):
            return os.path.exists(value.name)  # the user's own edit stands
        return bool(live and live.signature == value.signature)

    def give(self, value: Value) -> str | None:
        """Put the value in its name, and return any version that it was read from."""
        name, key, maker, version = value.name, _key(value), value.maker, None
        if key in self._set_aside:
            found = self._set_aside.pop(key)
        elif maker and name in maker.values:
            found = maker.values[name]
        elif maker is None and name.startswith(ENVIRONMENT_VARIABLE):
            found = self.kernel.witness.first_environment.get(
                name.removeprefix(ENVIRONMENT_VARIABLE)
            )
        elif version := self._snapshot(value):
            try:
                found = read_snapshot(
                    self.store, str(version), version.dataset, self.kernel.namespace, True
                )
            except UbunyeError:
                found = ABSENT
            if found is ABSENT or (maker and maker.types.get(name, type(found)) is not type(found)):
                self._unreadable.add(key)
                raise UnavailableError
        else:
            raise UnavailableError
        self.set_aside(name)
        if is_ambient(name):
            set_ambient(name, found)
        elif found is ABSENT:
            self.kernel.namespace.pop(name, None)
        else:
            self.kernel.namespace[name] = found
        self.kernel.witness.restore(name, maker)
        self.cells.values.live[name] = value
        return str(version) if version else None

    def set_aside(self, name: str) -> None:
        """Keep the object in a name that is about to get another."""
        live = self.cells.values.live.get(name)
        if live and name in self.kernel.namespace and not self.kernel.log.ties.of([name]):
            self._set_aside[_key(live)] = self.kernel.namespace[name]

    def forget_unwanted(self) -> None:
        """Let go of what no cell needs, and of what is in a name again and so may be changed."""
        run_all = self.cells.run_all
        slots = [
            *run_all.left.values(),
            *(s for v in run_all.visits.values() for s in v.needs.values()),
        ]
        wanted = {_key(slot.value) for slot in slots if slot and slot.value}
        wanted |= {key for key in self._set_aside if key[0] not in run_all.left}
        live = {id(value) for value in self.kernel.namespace.values()}
        kept = self._set_aside.items()
        self._set_aside = {k: v for k, v in kept if k in wanted and id(v) not in live}

    def has(self, value: Value) -> bool:
        is_kept = bool(value.maker and value.name in value.maker.values)
        return is_kept or _key(value) in self._set_aside or bool(self._snapshot(value))

    def _can_give(self, name: str, slot: Slot, is_touched: bool) -> bool:
        if (value := slot.value) is None:
            return False
        # A file, or an object with two names, cannot be set aside.
        stays = not (is_touched and (is_file(name) or self.kernel.log.ties.of([name])))
        is_any = value.signature == VOLATILE and name in self.kernel.namespace
        is_edited_file = (
            is_file(name) and self.cells.checks.is_tampered(name) and self.is_live(value)
        )
        return is_any or is_edited_file or (self.is_live(value) and stays) or self.has(value)

    def _is_intact(self, needs: dict[str, Slot | None], tied: set[str]) -> bool:
        """Return whether these names hold the right values, and still share their objects."""
        ties, slots = self.kernel.log.ties, (needs.get(name) for name in tied)
        is_shared = all(ties.of([name]) for name in tied) and not ties.of(tied)
        return is_shared and all(slot and slot.value and self.is_live(slot.value) for slot in slots)

    def _writes(self, step: Step) -> set[str]:
        return step.code.writes | (step.last.writes if step.last else set())

    def _snapshot(self, value: Value) -> TableVersion | None:
        version = self.cells.version_of(value)
        if not version or version.output != value.name or _key(value) in self._unreadable:
            return None
        made = version.dataset
        # A figure's snapshot has what it plots, and cannot be drawn on.
        is_figure = made.kind == "figure" or (value.maker and value.name in value.maker.incidental)
        return version if made.kept and not (is_figure or made.holds_handle) else None


def _key(value: Value) -> _Key:
    return value.name, value.signature
