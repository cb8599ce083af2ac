"""What two frames are compared on: the columns that they share, the key, and the tolerances."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real

from ubunye_core.hashing.result import UnhashableError
from ubunye_core.model.errors import UbunyeError, did_you_mean, listed
from ubunye_core.model.names import with_repeats

# One for every numeric column outside the key, or one for each column that is named.
Tolerance = float | Mapping[str, float]
Schema = Sequence[tuple[str, str]]

_NUMBERS = ("int", "uint", "float", "decimal")


@dataclass(frozen=True)
class SharedColumn:
    """A column that both frames have."""

    name: str
    # Its position and its type in each.
    positions: tuple[int, int]
    types: tuple[str, str]
    rtol: float = 0
    atol: float = 0

    @property
    def is_number(self) -> bool:
        return all(kind.startswith(_NUMBERS) for kind in self.types)

    @property
    def is_fractional(self) -> bool:
        return self.is_number and any(k.startswith(("float", "decimal")) for k in self.types)

    @property
    def is_tolerant(self) -> bool:
        return bool(self.rtol or self.atol)


@dataclass(frozen=True)
class DiffTerms:
    shared: list[SharedColumn]
    key: list[SharedColumn]
    added_columns: list[str]
    removed_columns: list[str]
    # Whether each row is paired with the row at its own position.
    in_order: bool = False

    @classmethod
    def checked(
        cls,
        old: Schema,
        new: Schema,
        key: str | Sequence[str] | None = None,
        rtol: Tolerance = 0,
        atol: Tolerance = 0,
        fractions_only: bool = False,
        in_order: bool = False,
        without: Collection[str] = (),
    ) -> "DiffTerms":
        """Match the two schemas, and validate the key and the tolerances. Raises UbunyeError."""
        before, after = (
            {key: at for at, key in enumerate(with_repeats(name for name, _ in schema))}
            for schema in (old, new)
        )
        before, after = ({k: s[k] for k in s if k[0] not in without} for s in (before, after))
        shared = [
            SharedColumn(name, (before[name, n], at), (old[before[name, n]][1], new[at][1]))
            for (name, n), at in after.items()
            if (name, n) in before
        ]
        parts = key if isinstance(key, list | tuple) else [key]
        names = [str(name) for name in parts if name is not None]
        for name in names:
            _the_column("The key", name, shared)
        relative, absolute = (_by_column(t, shared, names, fractions_only) for t in (rtol, atol))
        shared = [replace(c, rtol=relative.get(c, 0), atol=absolute.get(c, 0)) for c in shared]
        return cls(
            shared,
            [_the_column("The key", name, shared) for name in dict.fromkeys(names)],
            [name for name, n in after if (name, n) not in before],
            [name for name, n in before if (name, n) not in after],
            in_order,
        )

    @property
    def comparable(self) -> bool:
        """Return whether rows can match. They cannot if the tables have no column in common."""
        return bool(self.shared) or not (self.added_columns or self.removed_columns)

    @property
    def values(self) -> list[SharedColumn]:
        return [column for column in self.shared if column not in self.key]

    @property
    def tolerant(self) -> list[SharedColumn]:
        return [column for column in self.shared if column.is_tolerant]

    @property
    def loose(self) -> list[SharedColumn]:
        """Return the columns in which two rows may differ and still be paired."""
        return self.tolerant or [column for column in self.shared if column.is_fractional]

    @property
    def exact(self) -> list[SharedColumn]:
        loose = set(self.loose)
        return [column for column in self.shared if column not in loose]


# It takes the old frame's schema and the new one's.
TermsFor = Callable[[Schema, Schema], DiffTerms]


@contextmanager
def comparing(column: str) -> Iterator[None]:
    try:
        yield
    except UnhashableError as error:
        raise UbunyeError(f"Column {column} {error}, which cannot be compared. Drop it.") from None


def _the_column(what: str, name: str, shared: Sequence[SharedColumn]) -> SharedColumn:
    found = [column for column in shared if column.name == name]
    if len(found) > 1:
        raise UbunyeError(f"{what} names {name}, and several columns have that name. Rename one.")
    if not found:
        names = [column.name for column in shared]
        hint = did_you_mean(name, names) or f" They share {listed(names, 10) or 'none'}."
        raise UbunyeError(f"{what} names {name}, which is not a column of both tables.{hint}")
    return found[0]


def _by_column(
    tolerance: Tolerance, shared: Sequence[SharedColumn], key: Sequence[str], fractions_only: bool
) -> dict[SharedColumn, float]:
    sizes = tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]
    if not all(isinstance(size, Real) and 0 <= float(size) < math.inf for size in sizes):
        raise UbunyeError("A tolerance is a number, 0 or more, or a dict of them by column.")
    if not isinstance(tolerance, Mapping):
        numbers = (c for c in shared if (c.is_fractional if fractions_only else c.is_number))
        return {column: float(tolerance) for column in numbers if column.name not in key}
    found = {
        _the_column("A tolerance", str(n), shared): float(size) for n, size in tolerance.items()
    }
    for column in found:
        if column.name in key or not column.is_number:
            what = "part of the key" if column.name in key else "not a number in both tables"
            raise UbunyeError(f"{column.name} is {what}, so it takes no tolerance. Leave it out.")
    return found
