"""Random notebooks and edits. Rerunning each mix of the edits shows which of them matter."""

import itertools
import os
import random
import warnings

import pandas as pd
import pytest
from support.shop import Shop, orders

STATEMENTS = [
    "{new} = {a}[{a}.amount > {p}]",
    "{new} = {a}[{a}.amount > {p}].copy()",
    '{new} = {a}.query("units > @{p} - 3")',
    "{new} = {a}.assign(amount={a}.amount + {p})",
    '{new} = {a}.sort_values("amount").head(100 * {p})',
    "{new} = pd.concat([{a}, {b}], ignore_index=True)",
    "{new} = {a}",
    '{a}["units"] = {a}["units"] + {p}',
    '{a}["amount"] = {a}.units * {p}',
    '{a}.loc[{a}.units > {p}, "amount"] = 1.0',
    "{a}.drop({a}.index[:{p}], inplace=True, errors='ignore')",
    "for _ in range({p}):\n    {a}['units'] += 1",
    "bump({a}, {p})",
    "{new} = scaled({a})",
]
NUMBERS = ["{a}.amount.sum()", "len({a})", '{a}["units"].max() * {p}', "{a}.units.sum() + len({b})"]
HELPERS = """
def bump(frame, by):
    frame["amount"] += by
def scaled(frame):
    return frame.assign(units=frame.units * P0)
"""
PARAMETERS = [f"P{n}" for n in range(4)]


def notebook(chance):
    tables, cells = ["t0"], {"helpers": HELPERS, "load": 't0 = pd.read_csv("orders.csv")'}

    def filled(template):
        a, b, p = chance.choice(tables), chance.choice(tables), chance.choice(PARAMETERS)
        new = chance.choice([f"t{len(tables)}", f"t{len(tables)}", a])
        tables.extend([new] * ("{new}" in template and new not in tables))
        return template.format(a=a, b=b, p=p, new=new)

    for number in range(3):
        lines = [filled(chance.choice(STATEMENTS)) for _ in range(chance.randint(1, 3))]
        cells[f"step{number}"] = "\n".join(lines)
    cells["numbers"] = "\n".join(f"n{n} = {filled(chance.choice(NUMBERS))}" for n in range(3))
    return cells


def settings(edited):
    return "\n".join(f"{name} = {5 if name in edited else 3}" for name in PARAMETERS)


def rerun(cells, edited):
    found = {"pd": pd}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec("\n".join([settings(edited), *cells.values()]), found)
    return {f"n{n}": found[f"n{n}"] for n in range(3)}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "8"))))
def test_every_edit_that_matters_is_named(kernel, seed):
    chance = random.Random(seed)
    cells, edits = notebook(chance), chance.sample(PARAMETERS, 3)
    orders().to_csv("orders.csv", index=False)
    shop = Shop(kernel, {"settings": settings(())} | cells)
    shop.change((settings(()), settings(edits)))
    mixes = [frozenset(c) for size in range(4) for c in itertools.combinations(edits, size)]
    results = {mix: rerun(cells, mix) for mix in mixes}
    for name in results[frozenset()]:
        old, new = (results[mix][name] for mix in (mixes[0], mixes[-1]))
        found = shop.why(name)
        assert found["changed"] == (old != new and not (pd.isna(old) and pd.isna(new))), cells
        named = {edit for edit in edits for c in found["causes"] if edit in c["change"]}
        # It matters if it does so alone, and also beside the other edits.
        alone = {e for e in edits if results[frozenset([e])][name] != old}
        last = {e for e in edits if results[mixes[-1] - {e}][name] != new}
        assert not found["changed"] or (named and named >= alone & last), (name, cells, found)
