"""Row diffs, and what each must give on every engine."""

import math
from decimal import Decimal

import pyarrow as pa

NAN, BIG = math.nan, 2**55


def table(names, *rows):
    return pa.table(dict(zip(names.split(), zip(*rows, strict=True), strict=True)))


def tills(*rows):
    return table("shop till eur", *rows).cast(
        pa.schema({"shop": pa.string(), "till": pa.int64(), "eur": pa.int64()})
    )


# The old table, the new one, the arguments; and the rows added, removed and changed.
CASES = {
    "duplicates": (table("item n", *[("fig", 3)] * 3), table("item n", ("fig", 3)), {}, [], [("fig", 3)] * 2, []),
    "a repeated key with nulls": (
        tills(("N", None, 10), ("N", None, 10), ("S", None, 30)),
        tills(("S", None, 30), ("N", None, 10)),
        {"key": ["shop", "till"]}, [], [("N", None, 10)], [],
    ),
    "a repeated key is not guessed at": (
        table("id n", (1, 1), (1, 2), (None, 5)), table("id n", (1, 3), (1, 4), (None, 6)),
        {"key": "id"}, [(1, 3), (1, 4)], [(1, 1), (1, 2)], [(None, 5, 6)],
    ),
    "NaN and null": (
        table("id x", (1, NAN), (2, None), (3, 1.0)), table("id x", (1, NAN), (2, None), (3, None)),
        {"key": "id", "atol": 9}, [], [], [(3, 1.0, None)],
    ),
    "a new column": (
        table("id n", (1, 1), (2, 2)), table("more n id", ("a", 1.0, 1), ("b", 9.0, 2)),
        {"key": "id"}, [], [], [(2, 2, 9.0)],
    ),
    "dotted names": (
        table("item.no price.eur", (1, 1.5), (2, 2.5)), table("item.no price.eur", (2, 2.75), (3, 1.5)),
        {"key": "item.no"}, [(3, 1.5)], [(1, 1.5)], [(2, 2.5, 2.75)],
    ),
    "large integers": (
        table("id n", (1, BIG + 1), (2, BIG)), table("id n", (1, BIG + 2), (2, BIG)),
        {"key": "id", "atol": 0.5}, [], [], [(1, BIG + 1, BIG + 2)],
    ),
    "tolerances by column": (
        table("id a b", (1, 100.0, 1.0), (2, 100.0, 1.0), (3, math.inf, 1.0)),
        table("id a b", (1, 100.9, 1.0), (2, 100.5, 1.001), (3, 5.0, 1.0)),
        {"key": "id", "rtol": {"a": 0.01}}, [], [], [(2, 100.0, 100.5, 1.0, 1.001), (3, math.inf, 5.0, 1.0, 1.0)],
    ),
    "a tolerance with no key": (
        table("shop eur", ("N", 1.0), ("N", 2.0), ("S", 1.0)), table("shop eur", ("N", 2.001), ("S", 1.5), ("N", 0.999)),
        {"atol": 0.01}, [("S", 1.5)], [("S", 1.0)], [],
    ),
    "decimals": (
        table("id eur", (1, Decimal("0.10")), (2, Decimal("0.10"))), table("id eur", (1, Decimal("0.40")), (2, Decimal("0.41"))),
        {"key": "id", "atol": 0.3}, [], [], [(2, Decimal("0.10"), Decimal("0.41"))],
    ),
    "nothing in common": (table("a", (1,)), table("b", (1,)), {}, [(1,)], [(1,)], []),
}  # fmt: skip


def in_order(rows):
    return sorted(map(tuple, rows), key=repr)
