"""What a task's body writes with Spark itself, as outputs.

A write to files or to Delta is left as it is, and what landed is read back. Only where that
cannot be done, or rules must be judged first, is the frame computed once and then written.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.spark.addresses import Address
from ubunye_core.adapters.spark.chains import address_of, mode_of
from ubunye_core.adapters.spark.checkpoints import Rows
from ubunye_core.adapters.spark.locations import named_location
from ubunye_core.adapters.spark.meter import NoAnswerError
from ubunye_core.adapters.spark.read_back import WriteProbe, WrittenRows
from ubunye_core.adapters.spark.snapshots import in_delta
from ubunye_core.adapters.spark.tracker import SparkTracker
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.model.redaction import is_secret
from ubunye_core.runtime.accessed_files import Written
from ubunye_core.runtime.datasets import Basis, unmeasured
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import TaskRun
from ubunye_core.sources.versions import local_version, with_version
from ubunye_core.store.snapshots.writing import with_snapshot

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_WRITE_NOTHING = ("noop", "console")
# Read back with the same options, these files would hide a change of separator or header.
_TEXT_FORMATS = ("csv", "json", "xml", "text")


class BodyWrites:
    def __init__(self, run: TaskRun, tracker: SparkTracker, own: set[tuple[str, ...]]) -> None:
        self._recorder, self._files, self._checks = run.recorder, run.files, run.checks
        self._tracker, self._meter, self._own = tracker, tracker.meter, own

    def before_writer(self, chain: Sequence[LibraryCall]) -> OnResult | None:
        """`chain` runs from the call that made the writer to the one that is about to write."""
        frame, address = chain[0].receiver, address_of(chain)
        if address.format in _WRITE_NOTHING:
            return None
        session, mode = frame.sparkSession, mode_of(chain)
        replaces = mode == "overwrite" and chain[-1].name != "insertInto"
        fixed = self._checks.before_write(frame)
        probe = self._probe(session, address)
        ending = chain[-1].name
        is_insert = ending == "insertInto" and not chain[-1].arguments.get("overwrite")
        if "append" in (mode, ending) or (is_insert and mode != "overwrite"):
            target = probe.address if isinstance(probe, WriteProbe) else address
            self._files.note_append(named_location(target, self._files)[0], target.identity)
        readable = probe if isinstance(probe, WriteProbe) and probe.can_read_back else None
        if readable is None and fixed is None:
            # If this fails, the write is about to fail in the same way, with Spark's own message.
            with suppress(UbunyeError):
                fixed = self._tracker.checkpoint(named_location(address, self._files)[0], frame)
        if fixed is not None:
            chain[-1].raw.args[0] = _same_writer(chain[:-1], fixed)

        def after(result: object) -> None:
            if readable is None:
                written = WrittenRows(
                    fixed, mode == "overwrite", problem="it could not be computed"
                )
                self._record(
                    probe.address if isinstance(probe, WriteProbe) else address,
                    written,
                    "materialised",
                )
            elif mode == "ignore" and not readable.is_new:
                self._read_back(
                    session, readable, partial(readable.everything, frame.schema), False
                )
            else:
                rows = self._read_back(
                    session, readable, partial(readable.added, frame.schema, replaces)
                )
                # A table may have more columns than the frame, or other types.
                if rows and fixed is None and sorted(rows.frame.dtypes) == sorted(frame.dtypes):
                    self._tracker.checkpoints.set(frame, rows)

        return after

    def before_statement(
        self, session: "SparkSession", target: Address, rewrites: bool
    ) -> OnResult:
        probe = self._probe(session, target)

        def after(result: object) -> None:
            if isinstance(probe, str):
                self._record(target, WrittenRows(None, problem=probe), "written")
            elif rewrites or not probe.can_read_back:
                self._read_back(session, probe, partial(probe.everything, None), False)
            else:
                self._read_back(session, probe, partial(probe.added, None))

        return after

    def _probe(self, session: "SparkSession", address: Address) -> WriteProbe | str:
        """Or why there is none."""
        self._tracker.inputs.before_write()
        try:
            question = partial(WriteProbe, session, address)
            return self._meter.ask("list the target", session, question)
        except NoAnswerError as error:
            return str(error)

    def _read_back(
        self,
        session: "SparkSession",
        probe: WriteProbe,
        find: Callable[[], WrittenRows],
        only_new_rows: bool = True,
    ) -> Rows | None:
        """Returns the rows, if any landed. A whole table is hashed only if it is small enough."""
        try:
            written = self._meter.ask("find the rows that were written", session, find)
        except NoAnswerError as error:
            written = WrittenRows(None, problem=str(error))
        if written.whole and only_new_rows:
            self._own.add(probe.address.identity)
        self._record(probe.address, written, "written", requested=only_new_rows)
        if written.nothing or written.rows is None:
            return None
        return Rows(written.rows, "written", self._in_delta(probe.address, written))

    def _in_delta(self, address: Address, written: WrittenRows) -> SnapshotRef | None:
        if written.version is None or written.version.version is None:
            return None
        location = named_location(address, self._files)[1].path
        return in_delta(
            location, bool(address.table), written.table_id, written.version.version, written.whole
        )

    def _record(
        self, address: Address, written: WrittenRows, basis: Basis, requested: bool = True
    ) -> None:
        name, place = named_location(address, self._files)
        local = [path for path in address.paths if os.path.exists(path)]

        def made(name: str) -> Written:
            if written.rows is None:
                dataset = unmeasured(name, "output", place, f"not measured: {written.problem}")
            else:
                dataset = self._meter.measure(name, "output", written.rows, place, basis, requested)
                dataset = with_snapshot(dataset, self._in_delta(address, written))
                dataset = self._recorder.keep(dataset, written.rows)
            marks = {"write_options_hash": _options_hash(address, written)}
            dataset = with_version(dataset, written.version).model_copy(update=marks)
            return Written(address.identity, dataset, unless_gone)

        def unless_gone(dataset: Dataset) -> Dataset | None:
            if not all(map(os.path.exists, local)):
                return None
            is_files = local and written.whole and address.format != "delta"
            return with_version(dataset, local_version(local[0])) if is_files else dataset

        self._files.wrote(name, address.identity, not written.whole, made)


def _same_writer(calls: Sequence[LibraryCall], frame: "DataFrame") -> Any:
    """A writer of `frame`, set up as these calls set up another."""
    first, *steps = calls
    writer = frame.write if first.name == "write" else first.on(frame)
    for step in steps:
        step.on(writer)
    return writer


def _options_hash(address: Address, written: WrittenRows) -> str | None:
    if address.format not in _TEXT_FORMATS or written.rows is None:
        return None
    options = {
        key: value
        for key, value in address.options.items()
        if key != "compression" and "." not in key and not is_secret(key, value)
    }
    # Without its own names, a column is known only by its position.
    by_position = address.format == "csv" and options.get("header") != "true"
    return digest([options, written.rows.columns if by_position else None])
