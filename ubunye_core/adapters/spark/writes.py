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
from ubunye_core.adapters.spark.calls import address_of, mode_of
from ubunye_core.adapters.spark.checkpoints import Checkpoints, Rows
from ubunye_core.adapters.spark.inputs import SparkInputs
from ubunye_core.adapters.spark.locations import named_location
from ubunye_core.adapters.spark.meter import NoAnswerError
from ubunye_core.adapters.spark.read_back import WriteProbe, WrittenRows
from ubunye_core.adapters.spark.snapshots import in_delta
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset, SnapshotRef
from ubunye_core.model.redaction import is_secret
from ubunye_core.runtime.accessed_files import AccessedFiles, Written
from ubunye_core.runtime.checks import Checks
from ubunye_core.runtime.datasets import Basis, unmeasured
from ubunye_core.runtime.patching import Call, Listener
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.versions import local_version, with_version
from ubunye_core.store.snapshots.writing import with_snapshot

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_WRITE_NOTHING = ("noop", "console")
# Read back with the same options, these files would hide a change of separator or header.
_TEXT_FORMATS = ("csv", "json", "xml", "text")


class BodyWrites:
    def __init__(
        self,
        recorder: Recorder,
        files: AccessedFiles,
        settled: Checkpoints,
        checks: Checks,
        inputs: SparkInputs,
        own: set[tuple[str, ...]],
    ) -> None:
        self._recorder, self._files, self._own = recorder, files, own
        self._settled, self._checks, self._inputs = settled, checks, inputs

    def before_writer(self, chain: Sequence[Call]) -> Listener | None:
        """`chain` runs from the call that made the writer to the one that is about to write."""
        frame, address = chain[0].receiver, address_of(chain)
        if address.format in _WRITE_NOTHING:
            return None
        session, mode = frame.sparkSession, mode_of(chain)
        replaces = mode == "overwrite" and chain[-1].watched.name != "insertInto"
        fixed = self._checks.before_write(frame)
        probe = self._probe(session, address)
        ending = chain[-1].watched.name
        is_insert = ending == "insertInto" and not chain[-1].arguments.get("overwrite")
        if "append" in (mode, ending) or (is_insert and mode != "overwrite"):
            target = probe.address if isinstance(probe, WriteProbe) else address
            self._files.note_append(named_location(target, self._files)[0], target.identity)
        readable = probe if isinstance(probe, WriteProbe) and probe.can_read_back else None
        if readable is None and fixed is None:
            # If this fails, the write is about to fail in the same way, with Spark's own message.
            with suppress(UbunyeError):
                fixed = self._settled.fixed(named_location(address, self._files)[0], frame)
        if fixed is not None:
            chain[-1].args[0] = _same_writer(chain[:-1], fixed)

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
                    self._settled.set(frame, rows)

        return after

    def before_statement(
        self, session: "SparkSession", target: Address, rewrites: bool
    ) -> Listener:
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
        self._inputs.before_write()
        try:
            question = partial(WriteProbe, session, address)
            return self._recorder.spark.ask("list the target", session, question)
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
            written = self._recorder.spark.ask("find the rows that were written", session, find)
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
        location = named_location(address, self._files)[1].location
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
                measure = self._recorder.measure
                dataset = measure(
                    name, "output", written.rows, place, basis=basis, requested=requested
                )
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


def _same_writer(calls: Sequence[Call], frame: "DataFrame") -> Any:
    """A writer of `frame`, set up as these calls set up another."""
    first, *steps = calls
    writer = frame.write if first.watched.name == "write" else first.on(frame)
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
