"""Writing a declared target on a session that has no checkpoints.

The write itself computes the frame, so the hash is of the rows that are read back. It also reads
the frame's sources while the target changes, so a target that is one of them is refused.
"""

import posixpath
import re
from functools import partial
from urllib.parse import unquote

from pyspark.sql import DataFrame

from ubunye_core.adapters.spark.addresses import Address, files_of, files_under, literal_path
from ubunye_core.adapters.spark.hashing import spark_fingerprint
from ubunye_core.adapters.spark.meter import NoAnswerError
from ubunye_core.adapters.spark.plans import scanned
from ubunye_core.adapters.spark.read_back import WriteProbe, WrittenRows
from ubunye_core.adapters.spark.tracker import CANNOT_READ_BACK, Rows, SparkTracker
from ubunye_core.adapters.spark.writer import SparkTarget
from ubunye_core.hashing.result import Fingerprint
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.datasets import measured
from ubunye_core.sources.files.locations import FileLocation
from ubunye_core.sources.tables import DeclaredLocation


class LazyTarget(SparkTarget):
    def __init__(self, at: DeclaredLocation, frame: DataFrame, tracker: SparkTracker) -> None:
        super().__init__(at, None, frame.sparkSession, tracker.meter)
        self._frame, self._tracker = frame, tracker
        self._method = tracker.recorder.spec.method
        self._probe = self._job(partial(WriteProbe, self._session, self._address))
        self._landed = WrittenRows(None, problem=CANNOT_READ_BACK)
        # The hash for a target that cannot be read back, taken before any source can change.
        self._early: Fingerprint | None = None

    def stage(self, frame: DataFrame) -> None:
        super().stage(frame)
        # Delta changes in one commit, at the end. Anything else is emptied first.
        is_emptied = self.location.mode == "overwrite" and self.format != "delta"
        if not self._probe.is_new:
            waiting = self._tracker.awaiting_write()
            readers = [other for other in waiting if is_emptied or other is not frame]
            self._job(partial(self._refuse_if_read, readers))
        if not (self._probe.can_read_back or self._meter.runs_udf(self.location.shown, frame)):
            self._early = self._job(partial(spark_fingerprint, frame, self._method))
        elif is_emptied and not self._probe.is_new:
            # A trial, so that a frame which cannot be computed leaves the last output whole.
            self._job(frame.write.format("noop").mode("append").save)

    def commit(self) -> None:
        super().commit()
        if self._probe.can_read_back:
            try:
                self._landed = self._meter.ask("find the written rows", self._session, self._added)
            except NoAnswerError as error:
                self._landed = WrittenRows(None, problem=str(error))

    def annotated(self, dataset: Dataset, was_written: bool) -> Dataset:
        with self._tracker.recorder.timed("Hash", "output", dataset.name):
            return super().annotated(self._hashed(dataset, was_written), was_written)

    def _hashed(self, dataset: Dataset, was_written: bool) -> Dataset:
        frame, early = self._frame, self._early
        if (rows := self._landed.rows) is not None:
            # A table may have more columns than the frame.
            own = {name.lower() for name in frame.columns}
            rows = rows.drop(*(name for name in rows.columns if name.lower() not in own))
            self._tracker.set_rows(frame, Rows(rows, "written"))
            return measured(dataset, rows, self._method, "written")
        if not was_written:
            return measured(dataset, frame, self._method, "recomputed")
        dataset = dataset.replace(not_kept=self._landed.problem)
        if early:
            return measured(dataset, frame, self._method, "recomputed", lambda: early)
        return dataset.replace(hash_error=f"not measured: {self._landed.problem}")

    def _added(self) -> WrittenRows:
        return self._probe.added(self._frame.schema, self.location.mode == "overwrite")

    def _refuse_if_read(self, frames: list[DataFrame]) -> None:
        if not frames:
            return
        # The plan names a source that is empty or in a subquery. Its files show another name of it.
        files, name = _names(self._files()), _name_in_plan(self._probe.address)
        for frame in frames:
            if files & _names(files_of(frame)) or name.search(unquote(scanned(frame))):
                advice = "Use Delta" if frame is self._frame else "Write it in a task of its own"
                raise UbunyeError(
                    f"{self.location.shown} is a source of what this task writes, and this Spark "
                    f"session has no checkpoint to hold the rows in. {advice}, or write elsewhere."
                )

    def _files(self) -> list[str]:
        if isinstance(self.location, FileLocation):
            return files_under(self._session, literal_path(self.location.path))
        return files_of(self._address.read(self._session)) if self._probe.can_read_back else []


def _names(uris: list[str]) -> set[str]:
    """Names suffice, as Spark puts the job's id in each."""
    return set(map(posixpath.basename, uris))


def _name_in_plan(address: Address) -> re.Pattern[str]:
    if address.catalog:
        name = address.catalog[1]
    elif address.paths:
        name = re.sub(r"^\w+:/*", "", address.paths[0]).strip("/")
    else:
        name = address.options.get("dbtable", "")
    return re.compile(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w.-])")
