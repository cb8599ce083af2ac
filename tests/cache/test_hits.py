"""A hit leaves and shows what a real run would, and all else is a miss with its reason."""

import json
import shutil

import pytest
from support.commands import write_notebook
from support.kernel import stored_receipts

RESET = "%reset -f\nimport pandas as pd, numpy as np\nsrc = pd.DataFrame({'qty': [2, 4, 6, 8]})"


@pytest.fixture
def kernel(kernel):
    kernel.ok(RESET)
    return kernel


def cached(kernel, body, line="t"):
    ran = kernel.task(body, f"{line} --cache")
    ran.is_hit, ran.why = "cached" in kernel.receipt, kernel.receipt.get("not_cached")
    return ran


def twice(kernel, body, setup="pass"):
    """Run it, and again from an empty namespace. Return both."""
    runs = []
    for _ in range(2):
        kernel.ok(f"{RESET}\n{setup}")
        runs.append(cached(kernel, body))
    return runs


def shown(ran):
    return ran.stdout, ran.stderr, ran.results, [d for d in ran.displays if d not in ran.cards]


def test_a_hit_has_the_variables_output_and_receipt_of_the_run(kernel):
    body = """
import time, warnings
from sklearn.linear_model import Ridge
def double(x): return x * 2
class Box:
    def __init__(self, frame): self.frame = frame
time.sleep(0.3)
out = double(src); box = Box(out); parts = {'a': out, 'given': src}; n = len(out)
weights = np.arange(3.0); model = Ridge().fit(src, out.qty)
print('rows', n); warnings.showwarning('careful', UserWarning, 'f', 1); display(out.head(1))
out.to_csv('out.csv')
with open('note.txt', 'w') as file: file.write('a')
out.describe()"""
    first, second = twice(kernel, body)
    assert (first.is_hit, first.why, second.is_hit) == (False, None, True)
    assert shown(second) == shown(first)
    assert "cached · saved" in second.card
    assert "same as last run" in second.card
    same = "[box.frame is out, parts['a'] is out, parts['given'] is src, type(box) is Box, file.closed]"
    assert kernel.value(same) == [True] * 5
    assert kernel.value("[n, double(2), weights.tolist(), round(model.coef_[0])]") == [
        4,
        4,
        [0, 1, 2],
        2,
    ]
    before, after = kernel.receipts()
    assert after["cached"]["run_id"] == before["run_id"]
    for key in ("code_hash", "config_hash", "environment_hash", "outputs"):
        assert after[key] == before[key]
    kernel.ok("%ubunye gate --strict")
    verified = kernel.run("%ubunye verify")
    assert verified.status == "ok", verified.displays
    assert json.loads(kernel.ok("%ubunye status --json").stdout)["tasks"][0]["state"] == "fresh"


def test_figures_come_again_and_in_their_place(kernel):
    body = "fig, ax = plt.subplots()\nprint('before')\nax.plot(src.qty)"
    first, second = twice(kernel, body, "import matplotlib.pyplot as plt")
    assert second.is_hit, first.why
    assert [d["image/png"] for d in shown(second)[3]] == [d["image/png"] for d in shown(first)[3]]
    assert kernel.value("[ax.figure is fig, len(ax.lines), plt.get_fignums()]") == [True, 1, []]


@pytest.mark.parametrize(
    "change",
    [
        "k = 3",
        "k = 2.0",
        "src.loc[0, 'qty'] = 3",
        "src = src[::-1]",
        "def f(x): return x + 1",
        "keys = ('qty',)",
        "os.environ['FRUIT'] = 'kiwi'",
        "np.random.seed(1)",
        "open('in.txt', 'w').write('b')",
        "open('maybe.txt', 'w').write('b')",
        "open('out.txt', 'w').write('b')",
        "os.remove('out.txt')",
        "os.rmdir('made')",
        "pd.set_option('display.precision', 6)",
    ],
)
def test_any_change_to_what_it_depends_on_is_a_miss(kernel, change):
    setup = """import os; k = 2; keys = ['qty']; os.environ['FRUIT'] = 'fig'; np.random.seed(0)
def f(x): return x
open('in.txt', 'w').write('a')"""
    body = """out = [f(k), src.qty.tolist(), keys[:1], os.environ['FRUIT'], np.random.rand()]
out.append(open('in.txt').read())
try: out.append(open('maybe.txt').read())
except FileNotFoundError: pass
os.makedirs('made', exist_ok=True)
print(out, file=open('out.txt', 'w'), flush=True)"""
    first, second = twice(kernel, body, setup)
    assert second.is_hit, (first.why, second.why)
    kernel.ok(f"{RESET}\n{setup}")
    kernel.ok(change)
    assert not cached(kernel, body).is_hit


def test_an_input_with_other_attrs_is_a_miss(kernel):
    body = "unit = src.attrs['unit']"
    assert twice(kernel, body, "src.attrs['unit'] = 'kg'")[1].is_hit
    kernel.ok("src.attrs['unit'] = 'lb'")
    assert not cached(kernel, body).is_hit
    assert kernel.value("unit") == "lb"


def test_any_earlier_run_will_do(kernel):
    hits = []
    for n in (1, 2, 1, 2, 3):
        kernel.ok(f"n = {n}")
        hits.append(cached(kernel, "out = src[:n]").is_hit)
        assert kernel.value("len(out)") == n
    assert hits == [False, False, True, True, False]


@pytest.mark.parametrize(
    ("setup", "body", "check"),
    [
        ("pass", "src['qty'] += 1", "src.qty.tolist()"),
        ("a = np.zeros(2); view = a[:1]", "a += 1", "view.tolist()"),
        ("xs = [1]", "xs.append(2)", "xs"),
        ("gone = 1", "del gone; x = 1", "'gone' in globals()"),
        ("rng = np.random.default_rng(0)", "x = rng.integers(9)", "int(rng.integers(999))"),
        ("import random", "random.seed(1); x = random.random()", "random.randrange(999)"),
    ],
)
def test_changes_in_place_and_the_random_state_come_back(kernel, setup, body, check):
    kernel.ok(f"{RESET}\n{setup}\n{body}")
    real = kernel.value(check)
    first, second = twice(kernel, body, setup)
    assert second.is_hit, (first.why, second.why)
    assert kernel.value(check) == real


@pytest.mark.parametrize(
    ("setup", "body", "why"),
    [
        ("import time", "t = time.time()", "uses the clock"),
        ("pass", "t = pd.Timestamp('today')", "clock"),
        ("class Cfg: k = 1", "Cfg.k = 5; x = 1", "a function keeps"),
        ("def f(seen=[]): seen.append(1); return len(seen)", "x = f()", "a function keeps"),
        ("pass", "d = src.copy(); d.name = 'sales'", "attributes"),
        ("import plotly.express as px", "fig = px.bar(src)", "as it is"),
        ("pass", "x = np.random.default_rng().random()", "no seed"),
        ("import subprocess", "x = subprocess.getoutput('echo')", "untracked: subprocess"),
        ("pass", "src.to_csv('log.csv', mode='a')", "appends"),
        ("pass", "pd.set_option('display.precision', 6); x = 1", "settings"),
        ("alias = src", "src['qty'] += 1", "something else refers to that"),
        ("groups = src.groupby('qty')", "src['qty'] += 1", "something else refers to that"),
        ("a = np.zeros(3)", "view = a[:1]", "view is a view"),
        (
            "import sqlite3; con = sqlite3.connect(':memory:')",
            "con.execute('create view v as select 1'); x = 1",
            "database",
        ),
        ("pass", "f = lambda: 1", "f "),
        ("pass", "rows = (n for n in [1])", "rows cannot be kept"),
        ("pass", "old = src; src = src + 1", "old "),
        (
            "import sqlite3",
            "src.to_sql('t', sqlite3.connect('a.db'), if_exists='replace')",
            "database",
        ),
    ],
)
def test_what_cannot_be_restored_is_a_miss_that_says_why(kernel, setup, body, why):
    _, second = twice(kernel, body, setup)
    assert not second.is_hit
    assert why in second.why
    assert "not cached: " in second.card


@pytest.mark.parametrize("body", ["src['qty'] += 1", "src['qty'] += 1; src = src[:1]"])
def test_a_hit_is_refused_if_the_input_has_since_got_another_name(kernel, body):
    assert twice(kernel, body)[1].is_hit
    kernel.ok(f"{RESET}\nheld = [src]")
    assert not cached(kernel, body).is_hit
    assert kernel.value("held[0].qty.tolist()") == [3, 5, 7, 9]


def test_a_failed_run_is_never_cached_and_its_traceback_is_as_ever(kernel):
    plain, *failed = (
        kernel.run(f"%%ubunye_task t {flag}\nprint('ran')\nx = 1 / 0")
        for flag in ("", "--cache", "--cache")
    )
    assert [(ran.stdout, ran.ename) for ran in failed] == [("ran\n", "ZeroDivisionError")] * 2
    assert (
        failed[0].traceback.partition("print(")[2] == plain.traceback.partition("print(")[2] != ""
    )


def test_await_a_semicolon_and_time_work(kernel):
    for body in ("import asyncio\nawait asyncio.sleep(0)\n1 + 1", "x = 1\nx;", "%%time\nx = 2\nx"):
        first, second = twice(kernel, body)
        assert second.is_hit, first.why
        assert second.results == first.results


def test_a_store_from_another_user_runs_no_code(new_kernel, project, tmp_path):
    body = "from sklearn.linear_model import Ridge\nmodel = Ridge().fit(src[['qty']], src.qty)"
    cached(new_kernel(), body)
    (home := tmp_path / "other").mkdir()
    other = new_kernel(HOME=str(home))
    refused = other.run("__import__('ubunye_core').read_table('model')")
    assert "your key has not signed" in refused.evalue
    assert "has not signed" in other.ok("%ubunye restore --json").stdout
    other.ok("%env UBUNYE_TRUST_PICKLES=1\n__import__('ubunye_core').read_table('model').coef_")
    assert not cached(other, body).is_hit
    other.ok("%env UBUNYE_TRUST_PICKLES=0\n__import__('ubunye_core').read_table('model').coef_")


@pytest.mark.parametrize("lost", ["cache/*.pickle", "cache/*.entry", "tables"])
def test_damage_is_a_miss(kernel, lost):
    cached(kernel, "out = src + 1")
    (path,) = (kernel.folder / ".ubunye/private").glob(lost)
    shutil.rmtree(path) if path.is_dir() else path.write_bytes(path.read_bytes()[:-2] + b"x.")
    kernel.ok(RESET)
    assert not cached(kernel, "out = src + 1").is_hit
    assert kernel.value("out.qty.tolist()") == [3, 5, 7, 9]


def test_run_caches_on_request(cli, project):
    write_notebook("n.ipynb", "a = pd.DataFrame({'n': [1]})", "b = a + 1\nprint(b.n.sum())")
    outputs = []
    for flags in (["--cache"], ["--cache"], []):
        assert cli("run", "n.ipynb", "-o", "ran.ipynb", *flags).code == 0
        outputs.append(json.loads((project / "ran.ipynb").read_text())["cells"][-1]["outputs"])
    printing = [run for run in stored_receipts(project) if len(run["outputs"]) == 2]
    assert ["cached" in run for run in printing] == [False, True, False]
    assert outputs[0] == outputs[1] == outputs[2]
    assert cli("gate", "--strict").code == 0


def test_a_declared_source_counts_by_its_place_and_its_rows(kernel):
    for name, row in (("a", 1), ("b", 2)):
        (kernel.folder / f"{name}.csv").write_text(f"n\n{row}\n")
    found = []
    for name in "aba":
        ran = cached(kernel, "out = int(raw.n.sum())", f"t --in raw={name}.csv")
        found.append((ran.is_hit, kernel.value("out")))
    assert found == [(False, 1), (False, 2), (True, 1)]


@pytest.mark.parametrize(
    ("setup", "body", "effect"),
    [
        (
            "import duckdb; db = duckdb.connect()",
            "db.execute('SET threads = 7')\nn = 1",
            "db.sql(\"select current_setting('threads')\").fetchall() == [(7,)]",
        ),
        (
            "import logging; log = logging.getLogger('own'); log.propagate = False\n"
            "log.handlers = [logging.FileHandler('run.log', 'w')]",
            "log.warning('ran')\nn = 1",
            "open('run.log').read() == 'ran\\n'",
        ),
        (
            "import collections; seen = collections.defaultdict(list)",
            "n = len(seen['a'])",
            "list(seen) == ['a']",
        ),
        (
            "import plotly.express as px; px.defaults.reset()",
            "px.defaults.height = 321\nn = 1",
            "[px.defaults.height == 321, px.defaults.reset()][0]",
        ),
    ],
    ids=["a database's setting", "a log file", "a defaultdict", "a library's defaults"],
)
def test_a_second_run_has_the_side_effects_of_the_first(kernel, setup, body, effect):
    twice(kernel, body, setup)
    assert kernel.value(effect) is True
