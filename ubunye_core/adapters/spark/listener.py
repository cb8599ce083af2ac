"""Following a body's calls to Spark, and recording each read and write."""

import re
from functools import partial
from typing import Any, cast

from ubunye_core.adapters.spark import ADAPTER, calls, delta
from ubunye_core.adapters.spark.addresses import name_parts
from ubunye_core.adapters.spark.chains import address_of
from ubunye_core.adapters.spark.reads import SQL, BodyReads
from ubunye_core.adapters.spark.tracker import SparkTracker
from ubunye_core.adapters.spark.writes import BodyWrites
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import Listener, TaskRun

_FILLED_IN = "ubunye_filled_in"


class SparkListener(Listener):
    def __init__(self, run: TaskRun) -> None:
        tracker = cast(SparkTracker, run.recorder.tracker_of(ADAPTER))
        self._reads, self._dependencies = BodyReads(run.files, tracker), run.recorder.dependencies
        self._writes = BodyWrites(run, tracker, self._reads.own)
        # The calls that have set each reader and writer up. Spark keeps them in the JVM.
        self._chains: dict[Any, list[LibraryCall]] = {}
        self._merging: Any = None

    def before(self, call: LibraryCall) -> OnResult | None:
        owner, name = call.owner, call.name
        chain = [*self._chains.get(call.receiver, ()), call] if owner != calls.FRAME else [call]
        if owner in (calls.DELTA_TABLE, calls.DELTA_MERGE):
            return self._before_delta(call)
        if name in calls.BUILDERS:
            self._chains[call.receiver] = chain
        elif name in calls.WRITER_MAKERS:
            return lambda writer: self._chains.update({writer: chain})
        elif owner == calls.FRAME:
            self._own_view(call.arguments["name"], is_global="Global" in name)
        elif name == "sql":
            return self._before_sql(call)
        elif owner in (calls.SESSION, calls.READER):
            again = partial(call.on, call.receiver)
            return partial(self._reads.add, address_of(chain), again)
        elif chain[0].name in calls.WRITER_MAKERS:
            return self._writes.before_writer(chain)
        else:
            self._dependencies.unseen_writes.add("a Spark writer made before the task")
        return None

    def close(self) -> None:
        self._chains.clear()

    def _own_view(self, name: str, is_global: bool = False) -> None:
        self._reads.own.add((*["global_temp"] * is_global, *name_parts(name.lower())))

    def _before_delta(self, call: LibraryCall) -> OnResult | None:
        name = call.name
        if name == "merge":
            # Each clause gives a new builder, and none says which table it is for.
            self._merging = call.receiver
            return None
        table = self._merging if name == "execute" else call.receiver
        try:
            session, address = call.receiver._spark, delta.address_of(table)
        except Exception:  # a merge begun before the task, or a table that is gone
            self._dependencies.unseen_writes.add(f"DeltaTable.{name}")
            return None
        self._reads.add_named(session, address)
        return None if name == "toDF" else self._writes.before_statement(session, address, True)

    def _before_sql(self, call: LibraryCall) -> OnResult | None:
        # Imported late, so that a task with no SQL never loads the parser.
        from ubunye_core.adapters.spark.statements import parse_statement

        session, query = call.receiver, call.arguments["sqlQuery"]
        if call.arguments.keys() - {"sqlQuery", "args"}:
            # Spark fills `{name}` with a frame, a column or a literal, and none is a table.
            query = re.sub(r"\{[^{}]*\}", _FILLED_IN, query)
            self._own_view(_FILLED_IN)
        statement = parse_statement(query)
        if statement.reads_unseen:
            self._dependencies.untracked[SQL] = "not every table that it reads could be named"
        if re.search(r"(?i)\binsert\s+into\b", query):
            self._dependencies.appends.add("INSERT")
        if statement.writes_unseen:
            self._dependencies.unseen_writes.add(SQL)
        for address in statement.reads:
            self._reads.add_named(session, address)
        if statement.view:
            self._own_view(statement.view, bool(re.search(r"(?i)\bglobal\s+temp", query)))
        if statement.target is None:
            return None
        return self._writes.before_statement(session, statement.target, statement.rewrites)
