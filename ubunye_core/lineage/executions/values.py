"""Each value that the log's executions made, with a signature that says which are equal."""

from dataclasses import dataclass, field

from ubunye_core.lineage.executions.execution import Execution, is_file
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.measures import Measures
from ubunye_core.model.digests import digest


@dataclass(eq=False)
class Value:
    name: str
    # None if it was there before the log, or is a file that no cell left like this.
    maker: Execution | None
    # The digest of its content if that is known, and else of the code and the values that made it.
    signature: str
    measures: Measures = field(default_factory=dict)


def unlogged(name: str) -> Value:
    return Value(name, None, "from before the log")


class Values:
    def __init__(self, log: ExecutionLog) -> None:
        self.live: dict[str, Value] = {}
        self.given: dict[Execution, dict[str, Value]] = {}
        self.made: dict[Execution, dict[str, Value]] = {}
        # For an execution that only repeated an earlier one on that one's results, the earlier.
        self.repeats: dict[Execution, Execution] = {}
        last_of: dict[str, Execution] = {}
        for execution in log.executions:
            self._replay(execution)
            if earlier := last_of.get(execution.code.digest):
                earlier = self.repeats.get(earlier, earlier)
                if execution.code.source and self._is_repeat(execution, earlier):
                    self.repeats[execution] = earlier
                    self.live |= {n: self.made[earlier][n] for n in self.made[execution]}
            last_of[execution.code.digest] = execution
            for name, measures in execution.seen.items():
                self._value(name).measures |= _taken(measures)

    def _replay(self, execution: Execution) -> None:
        given = self.given[execution] = {n: self._read(execution, n) for n in execution.reads}
        for name in execution.given.keys() & given.keys():
            given[name].measures |= _taken(execution.given[name])
        sources = sorted((name, value.signature) for name, value in given.items())
        recipe = digest([execution.code.digest, execution.salt, sources])
        made = self.made[execution] = {}
        for name in execution.writes:
            if name in execution.restored:
                maker = execution.restored[name]
                found = maker and (self.made[maker].get(name) or self.given[maker][name])
                made[name] = found or unlogged(name)
                continue
            measures = execution.made.get(name, {})
            content = sorted(measures.items()) if measures and all(measures.values()) else None
            signature = execution.marks.get(name) or digest(content or [recipe, name])
            made[name] = Value(name, execution, signature, dict(measures))
        self.live |= made

    def _value(self, name: str) -> Value:
        return self.live.setdefault(name, unlogged(name))

    def _read(self, execution: Execution, name: str) -> Value:
        if execution.is_from_store:
            return Value(name, None, "from an earlier kernel")
        if not is_file(name):
            return self._value(name)
        value, stamp = self.live.get(name), execution.found.get(name)
        is_as_left = value and value.maker and value.maker.stamps.get(name) == stamp
        return value if value and is_as_left else Value(name, None, str(stamp))

    def _is_repeat(self, execution: Execution, earlier: Execution) -> bool:
        """Return whether it ran on the earlier one's results, and is known to have changed none."""
        given, then, made = self.given[execution], self.given[earlier], self.made[earlier]
        fed_back = {n for n in given.keys() & made.keys() if given[n].maker is earlier}
        if execution.failed or earlier.failed or execution.salt != earlier.salt or not fed_back:
            return False
        rest = ((given[name], then.get(name)) for name in given.keys() - fed_back)
        now = ((value, made.get(name)) for name, value in self.made[execution].items())
        return all(old and old.signature == new.signature for new, old in (*rest, *now))


def _taken(measures: Measures) -> Measures:
    return {part: value for part, value in measures.items() if value}
