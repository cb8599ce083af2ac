"""What a task's body writes with Spark itself, as outputs.

A write to files or to Delta is left as it is, and what landed is read back. Only where that
cannot be done, or rules must be judged first, is the frame computed once and then written.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ubunye_core.adapters.spark.addresses import Address, named_location
from ubunye_core.adapters.spark.chains import address_of, mode_of
from ubunye_core.adapters.spark.meter import NoAnswerError
from ubunye_core.adapters.spark.read_back import WriteProbe, WrittenRows
from ubunye_core.adapters.spark.snapshots import in_delta
from ubunye_core.adapters.spark.tracker import CANNOT_READ_BACK, Rows, SparkTracker
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.model.redaction import is_secret
from ubunye_core.runtime.accessed_files import Written
from ubunye_core.runtime.datasets import Basis, unmeasured
from ubunye_core.runtime.hooks import LibraryCall, OnResult
from ubunye_core.runtime.run import TaskRun
from ubunye_core.sources.versions import local_version, with_version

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
        session, mode, ending = frame.sparkSession, mode_of(chain), chain[-1].name
        fixed = self._checks.before_write(frame)
        probe = self._probe(session, address)
        readable = probe if isinstance(probe, WriteProbe) and probe.can_read_back else None
        touches = readable.may_touch if readable and readable.knows_what_it_touches else None
        self._tracker.inputs.before_write(touches)
        target = probe.address if isinstance(probe, WriteProbe) else address
        is_insert = ending == "insertInto" and not chain[-1].arguments.get("overwrite")
        if "append" in (mode, ending) or (is_insert and mode != "overwrite"):
            self._files.note_append(named_location(target, self._files)[0], target.identity)
        if readable is None and fixed is None:
            # If this fails, the write is about to fail in the same way, with Spark's own message.
            with suppress(UbunyeError):
                fixed = self._tracker.checkpoint(named_location(address, self._files)[0], frame)
        problem = "it could not be computed"
        if fixed is frame:  # the session has no checkpoints
            fixed, problem = None, CANNOT_READ_BACK
            self._tracker.set_rows(frame, Rows(frame, "recomputed"))
        elif fixed is not None:
            chain[-1].raw.args[0] = _same_writer(chain[:-1], fixed)

        def after(result: object) -> None:
            if readable is None:
                whole = mode == "overwrite"
                written = WrittenRows(fixed, whole, problem=problem)
                self._record(target, written, "materialised")
            elif mode == "ignore" and not readable.is_new:
                self._read_back(session, target, partial(readable.everything, frame.schema), False)
            else:
                replaces = mode == "overwrite" and ending != "insertInto"
                find = partial(readable.added, frame.schema, replaces)
                rows = self._read_back(session, target, find, True)
                # A table may have more columns than the frame, or other types.
                if rows and fixed is None and sorted(rows.frame.dtypes) == sorted(frame.dtypes):
                    self._tracker.set_rows(frame, rows)
            self._tracker.inputs.after_write()

        return after

    def before_statement(self, session: SparkSession, target: Address, rewrites: bool) -> OnResult:
        self._tracker.inputs.before_write(None)
        probe = self._probe(session, target)

        def after(result: object) -> None:
            if isinstance(probe, str):
                self._record(target, WrittenRows(None, problem=probe), "written")
            elif rewrites or not probe.can_read_back:
                self._read_back(session, probe.address, partial(probe.everything, None), False)
            else:
                self._read_back(session, probe.address, partial(probe.added, None), True)

        return after

    def _probe(self, session: SparkSession, address: Address) -> WriteProbe | str:
        """Return a probe of what the target holds before the write, or why Spark gave none."""
        try:
            probe = partial(WriteProbe, session, address)
            return self._meter.ask("list the target", session, probe)
        except NoAnswerError as error:
            return str(error)

    def _read_back(
        self, session: SparkSession, address: Address, find: Callable[[], WrittenRows], is_new: bool
    ) -> Rows | None:
        """Record and return the rows that landed. A whole table is hashed only if it is small."""
        try:
            written = self._meter.ask("find the rows that were written", session, find)
        except NoAnswerError as error:
            written = WrittenRows(None, problem=str(error))
        if written.files:
            self._tracker.set_files(written.rows, written.files)
        if written.whole and is_new:
            self._own.add(address.identity)
        self._record(address, written, "written", requested=is_new)
        if written.nothing or written.rows is None:
            return None
        return Rows(written.rows, "written", self._in_delta(address, written))

    def _in_delta(self, address: Address, written: WrittenRows) -> SnapshotRef | None:
        if written.version is None or (version := written.version.version) is None:
            return None
        location = named_location(address, self._files)[1].path
        return in_delta(location, bool(address.table), written.table_id, version, written.whole)

    def _record(
        self, address: Address, written: WrittenRows, basis: Basis, requested: bool = True
    ) -> None:
        name, at = named_location(address, self._files)
        local = [path for path in address.paths if os.path.exists(path)]

        def build(name: str) -> Written:
            if written.rows is None:
                dataset = unmeasured(name, "output", at, f"not measured: {written.problem}")
            else:
                dataset = self._meter.measure(name, "output", written.rows, at, basis, requested)
                dataset = dataset.replace(kept=self._in_delta(address, written))
                dataset = self._recorder.keep(dataset, written.rows)
            dataset = dataset.replace(write_options_hash=_options_hash(address, written))
            return Written(address.identity, with_version(dataset, written.version), unless_gone)

        def unless_gone(dataset: Dataset) -> Dataset | None:
            if not all(map(os.path.exists, local)):
                return None
            is_files = local and written.whole and address.format != "delta"
            return with_version(dataset, local_version(local[0])) if is_files else dataset

        self._files.wrote(name, address.identity, not written.whole, build)


def _same_writer(calls: Sequence[LibraryCall], frame: DataFrame) -> Any:
    """Return a writer of `frame`, set up as these calls set up another."""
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
