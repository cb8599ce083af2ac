"""One run's SQL, through whichever library: what each statement reads and writes."""

import ast
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.sql.database import Database, Place
from ubunye_core.adapters.sql.reads import Query, TableRead, version_of
from ubunye_core.adapters.sql.rows import Parameters
from ubunye_core.adapters.sql.sources import Sources, find_sources, texts_in
from ubunye_core.adapters.sql.statements import GIVEN, Effect, Statement, parse_script
from ubunye_core.adapters.sql.writes import TableWrite
from ubunye_core.model.receipt import Dataset
from ubunye_core.model.redaction import redacted
from ubunye_core.plugins.registry import has_adapter
from ubunye_core.runtime.accessed_files import Written
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.run import Listener
from ubunye_core.runtime.sites import current_site
from ubunye_core.sources.databases.catalog import Catalog, Name, Table

if TYPE_CHECKING:
    from ubunye_core.runtime.run import TaskRun

# What a statement changes if it is no table, or is not understood.
_OTHER: Name = ("(other)",)
_MOST_CONNECTIONS = 8


class Ledger(Listener):
    def __init__(self, run: "TaskRun") -> None:
        super().__init__(run)
        self._untracked = run.recorder.dependencies.untracked
        self._lock = threading.RLock()
        self._databases: dict[int, Database] = {}
        self._reads: dict[Place, TableRead] = {}
        self._writes: dict[Place, TableWrite] = {}
        self._versions: dict[Place, str | None] = {}
        self._variables: set[str] = set()
        # The last query of each cursor, by its id, and of each thread.
        self.queries: dict[int, Query] = {}
        self.latest: dict[int, Query] = {}

    def database(self, connection: Any, catalog: Callable[[Any], Catalog]) -> Database:
        with self._lock:
            # Only the latest are kept: a loop may open a connection each time, and close none.
            known = list(self._databases.items())[-_MOST_CONNECTIONS:]
            live = {k: d for k, d in known if d.catalog and d.catalog.connection is not None}
            if id(connection) not in live:
                made = catalog(connection)
                live[id(connection)] = Database(made.engine, catalog=made)
            self._databases = live
            return live[id(connection)]

    def before_script(
        self, database: Database, script: str, parameters: Parameters
    ) -> Callable[[], Query]:
        """Take the versions of what it will read. Call the result once it has succeeded."""
        made: dict[str, Statement] = {}
        steps = []
        with self._lock:
            for statement in parse_script(script, database.engine):
                steps.append(self._before(database, statement, parameters, made))
                if statement.target and statement.effect in ("fills", "defines"):
                    made[statement.target[-1]] = statement

        def succeeded() -> Query:
            with self._lock:
                query = [Query("", None), *(step() for step in steps)][-1]
            self.latest[threading.get_ident()] = query
            return query

        return succeeded

    def wrote_frame(self, database: Database, name: Name, effect: Effect, frame: Any) -> None:
        with self._lock:
            database.forget()
            write = self._write(database, database.place(name), effect)
            write.add_frame(effect, frame, self.run.recorder)

    def diverted_frame(self, place: Place, effect: Effect, frame: Any, how: list[str]) -> None:
        """Record a write that the gate left out. It is named in full, as a diverted file is."""
        with self._lock:
            name = redacted(f"{place.address}:{place.table}")
            if place not in self._writes:
                at = Location(place.engine, name)
                self._writes[place] = TableWrite(place, name, at, current_site())
            write = self._write(Database(place.engine), place, effect)
            write.diverted.update(how)
            write.add_frame(effect, frame, self.run.recorder)

    def query_of(self, cursor: object) -> Query | None:
        if (query := self.queries.get(id(cursor))) is None:
            self._untracked["rows of an earlier query"] = "the query ran before the task"
        return query

    def close(self) -> None:
        recorder = self.run.recorder
        for name, read in ((read.name, read) for read in self._reads.values()):
            blank = unmeasured(name, "input", read.location, "input hashing is off")
            recorder.inputs[name] = read.dataset() if recorder.hashes_inputs else blank
        for write in () if self.run.plan.outputs else self._writes.values():
            if dataset := write.dataset(recorder):
                self._add_output(write.place, dataset)
        self._databases, self._writes = {}, {}

    def _add_output(self, place: Place, dataset: Dataset) -> None:
        def written(name: str) -> Written:
            return Written(place, dataset.replace(name=name), lambda same: same)

        self.run.files.wrote(dataset.name, place, False, written)

    def _before(
        self,
        database: Database,
        statement: Statement,
        given: Parameters,
        made: dict[str, Statement],
    ) -> Callable[[], Query]:
        sources = find_sources(statement, database, given.first, made)
        for file in sources.files:
            self.run.files.note_read(file)
        if path := statement.file_written:
            self.run.files.note_write([path, *texts_in(given.first)][-1 if path == GIVEN else 0])
        needs_basis = statement.effect not in (None, "defines")
        versions = {
            place: self._version(database, place, table, needs_basis)
            for place, table in sources.tables.items()
        }
        contents = [*versions.values(), *(sources.contents() if needs_basis else [])]
        is_known = all(contents) and not (sources.has_unseen or sources.has_nameless)
        is_known &= needs_basis or not (sources.files or sources.variables)
        basis = " ".join([statement.text, *map(str, contents)]) if is_known else None
        target = statement.target or _OTHER
        dropped = database.place(target) if statement.effect == "drops" else None

        def succeeded() -> Query:
            self._forget(statement)
            asked, mixed = given.mixed_with(statement.text), given.mixed_with(basis)
            query = Query(str(asked), None if mixed is None else str(mixed))
            query.is_skipped = bool(statement.effect or statement.file_written)
            query.has_rows, query.is_one_row = statement.has_rows, statement.is_one_row
            if statement.effect != "defines":  # a view reads nothing until it is used
                self._note(sources, versions, query)
            if effect := statement.effect:
                content = asked if effect == "defines" else mixed
                self._write(database, dropped or database.place(target), effect).add(
                    effect, content
                )
                if statement.text.startswith("alter") and effect == "fills":
                    self._renamed(statement.reads[0])
            return query

        return succeeded

    def _forget(self, statement: Statement) -> None:
        if statement.text.startswith(("create", "drop", "alter", "attach", "detach", "use", "set")):
            for database in self._databases.values():
                database.forget()

    def _renamed(self, name: Name) -> None:
        for place in (place for place in self._writes if place.table == name[-1].lower()):
            self._writes[place].add("drops", 0)

    def _is_own(self, place: Place) -> bool:
        return place in self._writes and self._writes[place].is_filled

    def _version(
        self, database: Database, place: Place, table: Table | None, is_exact: bool
    ) -> str | None:
        """Return the table's version. Unless `is_exact`, it is taken only for a new input."""
        is_new = self.run.recorder.hashes_inputs and not (
            place in self._reads or self._is_own(place)
        )
        if place not in self._versions and table and database.catalog and (is_exact or is_new):
            self._versions[place] = database.catalog.version(table)
        return self._versions.get(place)

    def _note(self, sources: Sources, versions: dict[Place, str | None], query: Query) -> None:
        if sources.has_unseen:
            self._untracked["SQL"] = "not all that it reads could be identified"
        for name in sources.users_functions:
            self._untracked[f"{name}()"] = "it is not one of DuckDB's own functions"
        for name, value in sources.variables.items():
            self._add_variable(name, value)
        for place, version in versions.items():
            if place not in self._reads and not self._is_own(place) and self.run.files.may_read():
                name, location = place.named(self.run.files)
                self._reads[place] = TableRead(name, location, version_of(place, version))
            if read := None if self._is_own(place) else self._reads.get(place):
                read.queries.append(query)
                query.inputs.append(read)

    def _add_variable(self, name: str, value: Any) -> None:
        """Add a frame that the query names and the code does not, as in an f-string."""
        body, recorder = self.run.body, self.run.recorder
        if name in self._variables or name in recorder.inputs or not body.statements:
            return
        self._variables.add(name)
        nodes = (node for statement in body.statements for node in ast.walk(statement))
        is_named = any(isinstance(node, ast.Name) and node.id == name for node in nodes)
        if body.namespace.get(name) is value and has_adapter(value) and not is_named:
            recorder.tracker(value).add_input(name, value, False)

    def _write(self, database: Database, place: Place, effect: Effect) -> TableWrite:
        self._versions.pop(place, None)
        if place not in self._writes:
            self._writes[place] = TableWrite(place, *place.named(self.run.files), current_site())
        write = self._writes[place]
        write.catalog = database.catalog or write.catalog
        if effect == "adds" and not write.is_filled:
            self.run.recorder.dependencies.appends.add(write.name)
        return write
