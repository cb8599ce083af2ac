"""One cell's use of the cache: a hit before its body runs, or else an entry after it."""

import os
import weakref
from collections.abc import Collection
from types import FunctionType
from typing import Any, NamedTuple

from ubunye_core.cache import state
from ubunye_core.cache.conditions import check, check_files, key_of, types_in
from ubunye_core.cache.effects import Effects
from ubunye_core.cache.entries import Entries, Entry, NotCachedError
from ubunye_core.cache.hidden_state import (
    refuse_extras,
    refuse_stateful,
    self_filling,
    state_digest,
)
from ubunye_core.cache.refusals import refuse_after, refuse_before
from ubunye_core.cache.sharing import is_array, refuse_shared, refuse_view, routes
from ubunye_core.inference.paths import values_in
from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.reach import reach
from ubunye_core.lineage.executions.settings import is_setting
from ubunye_core.lineage.executions.state import can_change
from ubunye_core.lineage.executions.variables import identities, rebound
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Cached
from ubunye_core.plugins.registry import adapter_of, fingerprint
from ubunye_core.runtime.ambient import ambient_value, set_ambient
from ubunye_core.runtime.environment import describe_environment
from ubunye_core.runtime.run import TaskRun

# In the state, beside the variables. No variable can have such a name.
_RESULT, _SHOWN, _AMBIENT = "its last value", "what it showed", "the process"


class Replay(NamedTuple):
    """What the front end must show for a hit."""

    result: object
    shown: list[Any]


class CachedCell:
    """Make it once the run is prepared, and call `look`."""

    def __init__(
        self,
        run: TaskRun,
        code: CellCode,
        namespace: dict[str, Any],
        defined: Collection[str],
        settings: list[str],
    ) -> None:
        """`defined` has the names of the imports and definitions, which run even on a hit.

        `settings` has a digest of each statement that has set a library up in this kernel.
        """
        self._run, self._code, self._namespace = run, code, namespace
        self._defined, self._settings = set(defined), settings
        self._entries, self._effects = Entries(run.context.store), Effects()
        self._expected, self._before = run.expected, identities(namespace)
        self._reached = reach(code.usage, namespace)
        self._reads = (code.reads | self._reached.names) & self._before.keys()
        values = {name: namespace[name] for name in self._reads if can_change(namespace[name])}
        self._changeable = {name: adapter_of(value).kind for name, value in values.items()}
        self._arrays = {
            name: weakref.ref(value) for name, value in values.items() if is_array(value)
        }
        self._key: str | None = None
        self._state, self._filled = "", dict[str, int]()
        self._hit: tuple[Entry, bytes, dict[int, Any]] | None = None

    def look(self) -> bool:
        """Return whether the body can be skipped. If so, call `restore` in its place."""
        run, recorder = self._run, self._run.recorder
        try:
            self._refuse_before()
            types = {name: types_in(self._namespace[name]) for name in self._reads}
            self._state = state_digest(self._reached.code, (), self._namespace)
            self._filled = self_filling(self._reads, self._namespace)
            hidden = [self._state, state_digest((), self._reads, self._namespace)]
            self._key = key_of(run, self._expected, types, [*self._settings, *hidden])
        except NotCachedError as error:
            recorder.not_cached = str(error)
            return False
        for entry in self._entries.of(self._key):
            try:
                self._hit = self._checked(entry)
                return True
            except NotCachedError as error:
                recorder.not_cached = recorder.not_cached or str(error)
        run.while_body_runs(self._effects.watching())
        return False

    def restore(self) -> Replay:
        """Leave the variables and the process as the body would. Raises UbunyeError."""
        assert self._hit
        assert self._key
        (entry, data, tables), self._hit, namespace = self._hit, None, self._namespace
        try:
            values = state.loads(data, tables, namespace)
        except Exception as error:
            self._entries.remove(self._key, entry)
            raise UbunyeError(
                f"Its cached results cannot be read ({type(error).__name__}). Run the cell again."
            ) from None
        replay = Replay(values.pop(_RESULT), values.pop(_SHOWN))
        for label, value in values.pop(_AMBIENT).items():
            set_ambient(label, value, as_seed=label in entry.seeded)
        for name, value in values.items():
            if name in entry.changed and is_array(value):
                namespace[name][...] = value
            else:
                namespace[name] = value
        for name in entry.deleted:
            namespace.pop(name, None)
        self._record(entry)
        return replay

    def save(self, result: object, shown: list[Any]) -> None:
        """Keep what a body that has succeeded left. Call it once its outputs are recorded."""
        recorder = self._run.recorder
        if self._key is None:
            return
        try:
            self._refuse_after()
            self._entries.add(self._key, *self._entry(result, shown))
        except (NotCachedError, UbunyeError) as error:
            recorder.not_cached = str(error)
        except OSError as error:
            recorder.not_cached = f"the cache cannot be written ({error.strerror or error})"

    def _refuse_before(self) -> None:
        refuse_before(self._run, self._expected, self._code.source, self._reads)
        if is_setting(self._code, self._reached, self._namespace) or self._code.magics:
            raise NotCachedError("it may change a library's settings, a database or a connection")
        for name in self._reads:
            value = self._namespace[name]
            # A run does not look for a change to these.
            if can_change(value) and (name.startswith("_") or adapter_of(value).kind == "figure"):
                raise NotCachedError(f"it may change {name} in place")
            if name in self._code.changes and type(value).__name__ == "module":
                raise NotCachedError(f"it changes the module {name}")
        if any(type(self._namespace[name]).__name__.endswith("Cursor") for name in self._reads):
            raise NotCachedError("it moves a cursor on")
        if self._reached.own_state:
            raise NotCachedError(f"it changes {self._reached.own_state[0]}")

    def _checked(self, entry: Entry) -> tuple[Entry, bytes, dict[int, Any]]:
        assert self._key
        store, snapshots = self._run.context.store, self._run.recorder.snapshots
        check(entry, store, self._namespace)
        self._refuse_changes([*entry.changed, *entry.touched], entry.bound)
        if not all(
            snapshots.has(made.kept.key) for made in entry.outputs if made.kept and made.kept.key
        ):
            raise NotCachedError("its rows are no longer kept")
        data = self._entries.state(self._key, entry)
        with self._run.recorder.timed("Reader:cache"):
            tables = state.read_kept(store, entry.outputs, entry.types)
        if any(_type_of(tables[number]) != name for number, name in entry.types.items()):
            raise NotCachedError("a table would come back as another class")
        for number in entry.read_only:
            tables[number].flags.writeable = False
        return entry, data, tables

    def _refuse_changes(self, changed: Collection[str], bound: Collection[str]) -> None:
        # An array is written into, so whatever shares it sees the change.
        for name in (name for name in changed if not is_array(self._namespace[name])):
            refuse_shared(name, self._namespace, bound)

    def _record(self, entry: Entry) -> None:
        recorder, expected = self._run.recorder, self._expected
        found = Dependencies(
            code={label: expected.code[label] for label in entry.code_labels},
            sources=expected.sources | recorder.dependencies.sources,
            parameters=entry.parameters,
            hidden={n: expected.hidden.get(n) or entry.ambient[n] for n in entry.hidden_labels},
            settings=recorder.dependencies.settings,
            libraries=set(entry.libraries),
        )
        recorder.backend, recorder.not_cached = entry.backend, None
        recorder.inputs = {read.name: recorder.inputs.get(read.name, read) for read in entry.inputs}
        recorder.outputs = {made.name: made for made in entry.outputs}
        recorder.cached = Cached(run_id=entry.run_id, seconds=entry.seconds)
        self._run.stand_for(found, entry.expectations)

    def _refuse_after(self) -> None:
        refuse_after(self._run, self._expected)
        refuse_stateful(self._code, self._defined, self._namespace)
        if state_digest(self._reached.code, (), self._namespace) != self._state:
            raise NotCachedError("it changes what a class or a function keeps")
        if self._effects.has_logged():
            raise NotCachedError("it logs to a file")
        if os.getcwd() != self._effects.folder:
            raise NotCachedError("it changes the working folder")
        inputs = list(self._run.recorder.inputs.values())
        check_files(inputs, self._run.context.store, "it changes a file or a table that it reads")

    def _entry(self, result: object, shown: list[Any]) -> tuple[Entry, bytes]:
        recorder, namespace = self._run.recorder, self._namespace
        inputs, outputs = list(recorder.inputs.values()), list(recorder.outputs.values())
        after = identities(namespace)
        made = {root_of(made.name) for made in outputs if made.location == MEMORY}
        replaced = rebound(self._before, after)
        # A new array may have got the old one's id.
        replaced |= {name for name, old in self._arrays.items() if old() is None}
        changed = (made & self._changeable.keys()) - replaced
        bound = (replaced | self._code.usage.bound) - changed - self._defined
        touched = {name for name in replaced & self._changeable.keys() if self._may_change(name)}
        if touched & self._arrays.keys():
            raise NotCachedError(f"it may change {min(touched)} in place before it replaces it")
        self._refuse_changes(changed, bound)
        self._refuse_reshaped(changed)
        for name, keys in self_filling(
            (self._reads & after.keys()) - bound - changed, namespace
        ).items():
            if keys != self._filled[name]:
                raise NotCachedError(f"looking a key up adds it to {name}")
        used, found = self._effects.process.used(), recorder.dependencies
        values = {name: namespace[name] for name in sorted((bound | changed) & after.keys())}
        kept = self._kept(values, result)
        ambient = {label: ambient_value(label)[1] for label in used.set | used.drawn_from}
        values |= {_RESULT: result, _SHOWN: shown, _AMBIENT: ambient}
        given = routes((self._reads & after.keys()) - bound - changed, namespace)
        data = state.dumps(
            values, {id(v): n for n, v in kept.items()}, given, self._inspector(values)
        )
        read = found.parameter_digests() | found.hidden
        entry = Entry(
            run_id=recorder.running.run_id,
            seconds=recorder.seconds_in("Transform"),
            inputs=inputs,
            outputs=outputs,
            types={number: _type_of(value) for number, value in kept.items()},
            expectations=self._run.checks.results,
            backend=recorder.backend,
            code_labels=list(found.code),
            parameters=found.parameters,
            hidden_labels=list(found.hidden),
            libraries=sorted(found.libraries),
            packages=describe_environment(found.libraries, {}).packages,
            ambient={label: read[label] for label in read if is_ambient(label)},
            seeded=sorted(used.set),
            paths=self._effects.paths(),
            marks=self._marks(bound, after),
            changed=sorted(changed),
            touched=sorted(touched),
            bound=sorted(bound),
            read_only=[
                n for n, value in kept.items() if is_array(value) and not value.flags.writeable
            ],
            deleted=sorted(bound - after.keys()),
        )
        return entry, data

    def _may_change(self, name: str) -> bool:
        is_shown = name in self._code.changes | self._code.may_change | self._reached.changed
        is_data = self._changeable[name] in ("table", "array")
        return is_shown or self._reached.changes_arguments or not is_data

    def _refuse_reshaped(self, changed: Collection[str]) -> None:
        recorder = self._run.recorder
        for name in (name for name in changed if is_array(self._namespace[name])):
            was, now = recorder.inputs.get(name), recorder.outputs.get(name)
            if not (was and now and was.about == now.about):
                raise NotCachedError(f"it changes the shape of {name} in place")

    def _kept(self, values: dict[str, Any], result: object) -> dict[int, Any]:
        """Return the tables and arrays among these, by the number of the output that has each."""
        outputs = list(self._run.recorder.outputs.values())
        numbers = {made.name: n for n, made in enumerate(outputs) if made.kept}
        parts = {
            label: v
            for name, value in values.items()
            for label, v in values_in(name, value).items()
        }
        found: dict[int, Any] = {}
        for label, value in (parts | {_RESULT: result}).items():
            kind, is_known = adapter_of(value).kind, any(value is v for v in found.values())
            is_given = any(
                value is self._namespace.get(name) for name in self._reads - values.keys()
            )
            if is_known or is_given or not (kind == "table" or is_array(value)):
                continue
            if label not in self._before or self._before[label] != id(value):
                refuse_view(root_of(label), value)
            if label == _RESULT:
                content = fingerprint(value).exact_hash
                same = (made for made in outputs if made.location == DISPLAY and made.kept)
                label = next((made.name for made in same if made.exact_hash == content), label)
            if label not in numbers or adapter_of(value).is_lazy:
                raise NotCachedError(f"{root_of(label)} is lazy, or its rows are not kept")
            refuse_extras(root_of(label), value)
            found[numbers[label]] = value
        return found

    def _inspector(self, values: dict[str, Any]) -> state.Inspect:
        """Return a check for what would come back as a copy, or not at all."""
        namespace, before = self._namespace, self._before
        own = {id(value) for name, value in values.items() if before.get(name) == id(value)}
        earlier = {before[name]: name for name in before if before[name] not in own}

        def is_earlier(value: object) -> bool:
            name = earlier.get(id(value), "")
            return name in self._reads or (name in namespace and namespace[name] is value)

        def inspect(value: object) -> None:
            if not adapter_of(value).pickles_whole:
                raise NotCachedError("would not come back as it is")
            is_code = isinstance(value, type | FunctionType)
            if is_code and getattr(value, "__module__", None) == namespace.get("__name__"):
                name = getattr(value, "__qualname__", "").partition(".")[0]
                if name not in self._defined and before.get(name) != id(namespace.get(name)):
                    raise NotCachedError("is or holds code that only running the cell defines")
            # An id may have been freed and used again, which only costs a hit.
            elif is_earlier(value) and can_change(value):
                raise NotCachedError(f"is or holds the object that was in {earlier[id(value)]}")

        return inspect

    def _marks(self, bound: set[str], after: dict[str, int]) -> dict[str, str]:
        """Return those of the names that it may have set to the very value that they had."""
        marks = {}
        for name in (self._code.usage.maybe_bound & after.keys()) - bound - self._defined:
            is_read = name in self._run.recorder.inputs or name in self._expected.parameters
            if mark := mark_of(self._namespace[name]):
                marks[name] = mark
            elif not is_read:
                raise NotCachedError(f"it may set {name}, and has left it as it was")
        return marks


def _type_of(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"
