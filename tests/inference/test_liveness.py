"""Which variables of an unmarked notebook are results."""

import ast
import random

import pytest

from ubunye_core.inference.liveness import Liveness
from ubunye_core.inference.setup import imports_in, setup_in

RESULT, INCIDENTAL, INTERMEDIATE = (False, False), (False, True), (True, False)


def role(*cells, name="x", kind="table", cell=0):
    return Liveness([ast.parse(source).body for source in cells]).role(cell, name, kind)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["x = f()"], "table", RESULT),
        (["x = f()\ny = g(x)"], "table", INTERMEDIATE),
        (["x = f()", "x = x.dropna()"], "table", INTERMEDIATE),
        (["x = f()", "x.groupby('a').sum()"], "table", INTERMEDIATE),
        (["x = f()", "duckdb.sql('from x')"], "table", INTERMEDIATE),
        (["x = f()\ny = g(x)\nx = h(y)"], "table", RESULT),
        (["x = f()", "x = g()", "print(x.sum())"], "table", INCIDENTAL),
        (["x = f()\nx.head()", "print(len(x), x.shape)\nprint(x)"], "table", INCIDENTAL),
        (["x = f()", "print(x)"], "value", INTERMEDIATE),
        (["x = f()", "assert x > 0\nif x > 1:\n    raise ValueError"], "value", RESULT),
        (["x = f()", "logger.info('%s', x)"], "value", RESULT),
        (["x = f()", "answer = requests.post(url, json={'x': x})"], "value", RESULT),
        (["x = Model()\nx.fit(rows)"], "object", RESULT),
        (["x = []\nfor n in ns:\n    x.append(n)"], "value", INCIDENTAL),
        (["for x in ns:\n    pass"], "value", (True, True)),
        (["x, y = f()"], "value", INCIDENTAL),
        (["def g():\n    return x\n\ny = g()\nx = f()"], "value", RESULT),
        (
            ["x = f()", "def g():\n    return x\ndef h():\n    return g()", "h()"],
            "value",
            INTERMEDIATE,
        ),
    ],
)
def test_a_variable_is_a_result_unless_later_code_makes_something_of_it(cells, kind, expected):
    assert role(*cells, kind=kind) == expected


@pytest.mark.parametrize("seed", range(20))
def test_where_the_cells_are_cut_does_not_change_which_final_values_are_results(seed):
    chance = random.Random(seed)
    lines = [f"{chance.choice('abcde')} = f({chance.choice('abcde')})" for _ in range(8)]
    for name in {line[0] for line in lines}:
        last = max(number for number, line in enumerate(lines) if line[0] == name)
        is_read = any(f"({name})" in line for line in lines[last + 1 :])
        assert role("\n".join(lines), name=name).is_intermediate == is_read
        assert role(*lines, name=name, cell=last).is_intermediate == is_read


def test_the_setup_of_a_cell_is_its_imports_and_the_settings_of_libraries():
    def setup(precision):
        code = f"import pandas as pd, matplotlib.pyplot as plt\nfrom m import f as g\npd.options.display.precision = {precision}\nplt.title('a')\npd.melt(df)"
        return setup_in(statements := ast.parse(code).body, imports_in(statements))

    old, new = setup(2), setup(3)
    assert old.pop("pandas.options.display.precision") != new["pandas.options.display.precision"]
    assert old == {"import pd": "pandas", "import plt": "matplotlib.pyplot", "import g": "m.f"}
