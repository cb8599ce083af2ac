"""A profile: a few statistics of an output. It holds values, so it never enters a receipt."""

from typing import Literal

from ubunye_core.model.receipt import Record

ColumnKind = Literal["number", "time", "text", "other"]


class ColumnProfile(Record):
    """One column of a table's sample. Each count is of the sampled rows."""

    # None if it has only nulls, whose type is often an accident.
    kind: ColumnKind | None = None
    nulls: int = 0
    distinct: int | None = None
    # How many rows have its most common value.
    commonest: int | None = None
    # The minimum, the nine deciles and the maximum. A time is in seconds since 1970.
    quantiles: list[float] | None = None
    zeros: int | None = None
    negatives: int | None = None
    # The mean size of the numbers that are not zero, without the largest and smallest tenth.
    level: float | None = None
    # The mean length of its texts.
    length: float | None = None
    # The counts of its most common texts, and the largest count of any that is left out.
    categories: dict[str, int] | None = None
    unlisted: int | None = None


class Profile(Record):
    """Of a table, which has `rows`, or of a plain `number`, which is None for NaN and infinity."""

    rows: int | None = None
    sampled: int = 0
    # None if they were not profiled.
    columns: dict[str, ColumnProfile] | None = None
    number: int | float | None = None
    data_hash: str | None = None


class RunProfiles(Record):
    # Outputs and columns have the names that the receipt gives them, which may be pseudonyms.
    outputs: dict[str, Profile]
