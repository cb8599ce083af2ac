"""The first part of every rows-x1 cell hash: what kind of value follows."""

from enum import IntEnum

from ubunye_core.hashing.xxh64 import chain


class Tag(IntEnum):
    NULL = 0
    BOOLEAN = 1
    WHOLE = 2
    FLOAT = 3
    DECIMAL = 4
    TEXT = 5
    BYTES = 6
    DATE = 7
    TIMESTAMP = 8
    DURATION = 9
    TIME = 10
    LIST = 11
    STRUCT = 12
    MAP = 13
    OBJECT = 14


NULL_CELL = chain(Tag.NULL)
NAN_BITS = 0x7FF8000000000000
