"""Polars LazyFrames.

A plan is judged by its serialised form. `explain` would call the user's functions to learn their
types, would reach remote files, and would fix which files a pattern matches.
"""

import io
import re
from typing import Any

from ubunye_core.adapters.deferred import DeferredAdapter, Refusal, files_refusal

# Serialising takes about 20 ms for each MB of the frames in a plan.
MOST_HELD_MB = 16
# These match MessagePack, in which a text starts with its length.
_PYTHON = re.compile(rb"cloudpickle|AnonymousFunction|OpaquePython|PythonScan|PlanCallback|Plugin")
_SINK, _SCAN = re.compile(rb"\xa4Sink|\xacSinkMultiple"), re.compile(rb"\xa4Scan")
_UNSEEDED = re.compile(rb"(?s)\xa6Random.{0,200}?\xa4seed\xc0")
_PATH = re.compile(rb"(?s)\xa5(?:inner|Local)(?:([\xa0-\xbf])|\xd9(.)|\xda(..))")


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() > MOST_HELD_MB << 20:
            raise OverflowError
        return super().write(data)


class LazyFrameAdapter(DeferredAdapter):
    def refusal(self, value: Any) -> Refusal | None:
        try:
            value.serialize(file := _Bounded())
        except Exception:
            if file.tell() > MOST_HELD_MB << 20:
                return Refusal(f"it is lazy, and holds frames of over {MOST_HELD_MB} MB")
            return Refusal("it is lazy, and runs Python code")
        plan = _without_frames(file.getvalue())
        if _SINK.search(plan):
            return Refusal("computing it would write", is_final=True)
        if _PYTHON.search(plan):
            return Refusal("it is lazy, and runs Python code")
        if _UNSEEDED.search(plan):
            return Refusal("it is lazy, and draws random numbers")
        if _SCAN.search(plan) and not _paths(plan):
            return Refusal("it is lazy, and reads an open file")
        return files_refusal(_paths(plan))

    def collect(self, value: Any, most_rows: int | None) -> Any:
        if most_rows is None:
            return value.collect()
        if _SCAN.search(_without_frames(plan := value.serialize())):
            # A copy, because a plan remembers the files and columns that it found.
            value = type(value).deserialize(io.BytesIO(plan))
        return value.head(most_rows).collect()


def _without_frames(plan: bytes) -> bytes:
    return plan[max(plan.find(b"dsl_plans"), 0) :]


def _paths(plan: bytes) -> list[str]:
    found = []
    for match in _PATH.finditer(plan):
        length = match[1][0] - 0xA0 if match[1] else int.from_bytes(match[2] or match[3], "big")
        found.append(plan[match.end() : match.end() + length].decode(errors="replace"))
    return found


ADAPTERS = (LazyFrameAdapter("polars lazy", ("polars.LazyFrame",)),)
