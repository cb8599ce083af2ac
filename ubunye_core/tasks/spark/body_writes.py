"""What a task's body writes with Spark itself, as outputs.

A write to files or to Delta is left as it is, and what landed is read back. Only where that
cannot be done, or rules must be judged first, is the frame computed once and then written.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ubunye_core.digests import digest
from ubunye_core.errors import UbunyeError
from ubunye_core.keeping.keeper import kept_as
from ubunye_core.keeping.spark_copies import in_delta
from ubunye_core.receipt import Dataset, Kept
from ubunye_core.recording.datasets import Basis, unmeasured
from ubunye_core.recording.recorder import Recorder
from ubunye_core.recording.spark_meter import NoAnswerError
from ubunye_core.recording.versions import local_version, with_version
from ubunye_core.redaction import is_secret
from ubunye_core.spark.addresses import Address
from ubunye_core.tasks.checks import Checks
from ubunye_core.tasks.spark.inputs import SparkInputs
from ubunye_core.tasks.spark.landing import Landed, Landing
from ubunye_core.tasks.spark.places import named_place
from ubunye_core.tasks.spark.settled import Rows, SettledRows
from ubunye_core.tasks.touched import Touched, Written
from ubunye_core.tasks.watching.exchange import Call, Listener
from ubunye_core.tasks.watching.spark_calls import address_of, mode_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_WRITE_NOTHING = ("noop", "console")
# Read back with the same options, these files would hide a change of separator or header.
_TEXT_FORMATS = ("csv", "json", "xml", "text")


class BodyWrites:
    def __init__(
        self,
        recorder: Recorder,
        touched: Touched,
        settled: SettledRows,
        checks: Checks,
        inputs: SparkInputs,
        own: set[tuple[str, ...]],
    ) -> None:
        self._recorder, self._touched, self._own = recorder, touched, own
        self._settled, self._checks, self._inputs = settled, checks, inputs

    def before_writer(self, chain: Sequence[Call]) -> Listener | None:
        """`chain` runs from the call that made the writer to the one that is about to write."""
        frame, address = chain[0].receiver, address_of(chain)
        if address.format in _WRITE_NOTHING:
            return None
        session, mode = frame.sparkSession, mode_of(chain)
        replaces = mode == "overwrite" and chain[-1].watched.name != "insertInto"
        fixed = self._checks.before_write(frame)
        landing = self._landing(session, address)
        ending = chain[-1].watched.name
        is_insert = ending == "insertInto" and not chain[-1].arguments.get("overwrite")
        if "append" in (mode, ending) or (is_insert and mode != "overwrite"):
            target = landing.address if isinstance(landing, Landing) else address
            self._touched.note_append(named_place(target, self._touched)[0], target.identity)
        readable = landing if isinstance(landing, Landing) and landing.can_read_back else None
        if readable is None and fixed is None:
            # If this fails, the write is about to fail in the same way, with Spark's own message.
            with suppress(UbunyeError):
                fixed = self._settled.fixed(named_place(address, self._touched)[0], frame)
        if fixed is not None:
            chain[-1].args[0] = _same_writer(chain[:-1], fixed)

        def after(result: object) -> None:
            if readable is None:
                landed = Landed(fixed, mode == "overwrite", problem="it could not be computed")
                self._record(
                    landing.address if isinstance(landing, Landing) else address,
                    landed,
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
        landing = self._landing(session, target)

        def after(result: object) -> None:
            if isinstance(landing, str):
                self._record(target, Landed(None, problem=landing), "written")
            elif rewrites or not landing.can_read_back:
                self._read_back(session, landing, partial(landing.everything, None), False)
            else:
                self._read_back(session, landing, partial(landing.added, None))

        return after

    def _landing(self, session: "SparkSession", address: Address) -> Landing | str:
        """Or why there is none."""
        self._inputs.before_write()
        try:
            question = partial(Landing, session, address)
            return self._recorder.spark.ask("list the target", session, question)
        except NoAnswerError as error:
            return str(error)

    def _read_back(
        self,
        session: "SparkSession",
        landing: Landing,
        find: Callable[[], Landed],
        only_new_rows: bool = True,
    ) -> Rows | None:
        """Returns the rows, if any landed. A whole table is hashed only if it is small enough."""
        try:
            landed = self._recorder.spark.ask("find the rows that were written", session, find)
        except NoAnswerError as error:
            landed = Landed(None, problem=str(error))
        if landed.whole and only_new_rows:
            self._own.add(landing.address.identity)
        self._record(landing.address, landed, "written", asked=only_new_rows)
        if landed.nothing or landed.rows is None:
            return None
        return Rows(landed.rows, "written", self._in_delta(landing.address, landed))

    def _in_delta(self, address: Address, landed: Landed) -> Kept | None:
        if landed.version is None or landed.version.version is None:
            return None
        location = named_place(address, self._touched)[1].location
        return in_delta(
            location, bool(address.table), landed.table_id, landed.version.version, landed.whole
        )

    def _record(self, address: Address, landed: Landed, basis: Basis, asked: bool = True) -> None:
        name, place = named_place(address, self._touched)
        local = [path for path in address.paths if os.path.exists(path)]

        def made(name: str) -> Written:
            if landed.rows is None:
                dataset = unmeasured(name, "output", place, f"not measured: {landed.problem}")
            else:
                measure = self._recorder.measure
                dataset = measure(name, "output", landed.rows, place, basis=basis, asked=asked)
                dataset = kept_as(dataset, self._in_delta(address, landed))
                dataset = self._recorder.keep(dataset, landed.rows)
            marks = {"write_options_hash": _options_hash(address, landed)}
            dataset = with_version(dataset, landed.version).model_copy(update=marks)
            return Written(address.identity, dataset, unless_gone)

        def unless_gone(dataset: Dataset) -> Dataset | None:
            if not all(map(os.path.exists, local)):
                return None
            is_files = local and landed.whole and address.format != "delta"
            return with_version(dataset, local_version(local[0])) if is_files else dataset

        self._touched.wrote(name, address.identity, not landed.whole, made)


def _same_writer(calls: Sequence[Call], frame: "DataFrame") -> Any:
    """A writer of `frame`, set up as these calls set up another."""
    first, *steps = calls
    writer = frame.write if first.watched.name == "write" else first.on(frame)
    for step in steps:
        step.on(writer)
    return writer


def _options_hash(address: Address, landed: Landed) -> str | None:
    if address.format not in _TEXT_FORMATS or landed.rows is None:
        return None
    options = {
        key: value
        for key, value in address.options.items()
        if key != "compression" and "." not in key and not is_secret(key, value)
    }
    # Without its own names, a column is known only by its position.
    by_position = address.format == "csv" and options.get("header") != "true"
    return digest([options, landed.rows.columns if by_position else None])
