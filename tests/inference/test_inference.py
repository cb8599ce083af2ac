"""What a cell is found to read and write, and what a change is blamed on."""

import pytest

PARTS = "parts = {'a': src.head(1), 'b': src.tail(1)}"
ADD = "def add(d):\n    d['twice'] = d.qty * 2"


@pytest.mark.parametrize(
    ("before", "body", "inputs", "outputs"),
    [
        ("", "out = src", "src", "out"),
        ("", "out = src.qty", "src", "out"),
        ("", "src = src.dropna()", "src", "src"),
        ("", "src = pd.DataFrame()\nout = src", "", "src out"),
        ("", "a, (b, *_) = src, (src, 1)", "src", "a b"),
        ("", "_scratch = src\ntmp = src\ndel tmp\nn = len(src)", "src", "n"),
        ("", "out: pd.DataFrame = (mid := src).head(1)", "src", "mid out"),
        ("", "src['total'] = src.qty + 1", "src", "src"),
        ("", "src.loc[0, 'qty'] = 50", "src", "src"),
        ("", "src.sort_values('qty', inplace=True)", "src", "src"),
        ("", "src.columns = ['a', 'b']", "src", "src"),
        ("s = src.qty.copy()", "s += 1", "s", "s"),
        ("", "view = src\nview['one'] = 1", "src", "view src"),
        (ADD, "add(src)", "src", "src"),
        ("def add():\n    src['qty'] = src['qty']", "add()", "src", "src"),
        ("def tidy():\n    return src.dropna()", "out = tidy()", "src", "out"),
        (
            "def a():\n    return b()\ndef b():\n    return src if True else a()",
            "out = a()",
            "src",
            "out",
        ),
        ("def f(src):\n    return src", "out = f(pd.DataFrame())", "", "out"),
        ("def f():\n    return tmp\ntmp = src.tail(1)", "tmp = src\nout = f()", "src", "tmp out"),
        ("def f():\n    global made\n    made = src.copy()", "f()", "src", "made"),
        ("def f(d=src):\n    return d", "out = f()", "f.d", "out"),
        ("import functools\n@functools.cache\ndef f():\n    return src", "out = f()", "src", "out"),
        (
            "class C:\n    @property\n    def p(self):\n        return src\nc = C()",
            "out = c.p",
            "src",
            "out",
        ),
        ("", "def unused():\n    return src\nout = pd.DataFrame()", "", "out"),
        ("", "def f():\n    return src\nout = f()", "src", "out"),
        ("", "out = pd.concat([src for src in [pd.DataFrame()]])", "", "out"),
        ("", "out = pd.concat([src for src in [src]])", "src", "out"),
        ("", "out = (lambda src: src)(pd.DataFrame())", "", "out"),
        ("", "out = pd.Series([0]).map(lambda n: src.qty[n])", "src", "out"),
        ("keep = src.head(1)", "out = src.query('item in @keep.item')", "keep src", "out"),
        ("keep = src.item.head(1)\nq = 'item in @keep'", "out = src.query(q)", "keep src", "out"),
        ("", "out = pd.eval('src.qty + 1')", "src", "out"),
        (PARTS, "out = parts['a']", 'parts["a"]', "out"),
        (PARTS, "out = pd.concat(parts)", 'parts["a"] parts["b"]', "out"),
        (PARTS, "parts['c'] = src", "src", 'parts["c"]'),
        (PARTS, "parts['a']['one'] = 1", 'parts["a"]', 'parts["a"]'),
        ("both = [src, src.tail(1)]", "out = both[1]", "both[1]", "out"),
        ("", "halves = [src[:2], src[2:]]", "src", "halves[0] halves[1]"),
        ("import types\nbag = types.SimpleNamespace(df=src)", "out = bag.df", "bag.df", "out"),
        ("stale = src.copy()", "if False:\n    stale = src\nout = src", "src", "out"),
        ("", "if True:\n    out = src", "src", "out"),
        ("", "for n in (1, 2):\n    top = src.head(n)\nout = top", "src", "n top out"),
        ("", "try:\n    out = src.head(1)\nexcept KeyError:\n    pass", "src", "out"),
        ("old = src.copy()", "if False:\n    old = src\nout = old", "old src", "out"),
        ("", "%time out = src.head(1)", "src", "out"),
        (
            "import polars as pl\np = pl.DataFrame({'a': [1]})",
            "out = p.head(1)\nt = p.to_arrow()",
            "p",
            "out t",
        ),
    ],
)
def test_inputs_and_outputs_are_found_and_stay_the_same_on_a_rerun(
    kernel, before, body, inputs, outputs
):
    kernel.ok(before or "pass")
    for _ in range(3):
        kernel.task(body)
        assert sorted(kernel.names("inputs")) == sorted(inputs.split())
        assert sorted(kernel.names("outputs")) == sorted(outputs.split())
        assert kernel.receipt["untracked"] == {}
    assert len({(r["code_hash"], r["config_hash"]) for r in kernel.receipts()}) == 1


def test_a_frame_changed_in_place_is_an_input_with_its_old_hash(kernel):
    digest = "__import__('ubunye_core').fingerprint(src).data_hash"
    old = kernel.value(digest)
    kernel.task("src['total'] = src.qty + 1")
    assert kernel.dataset("inputs", "src")["data_hash"] == old
    assert kernel.dataset("outputs", "src")["data_hash"] == kernel.value(digest) != old


def test_loop_targets_and_feeders_are_intermediate(kernel):
    kernel.task(
        "top = src.head(2)\nout = top.tail(1)\nside = src\nfor _, group in src.groupby('item'):\n    pass"
    )
    marks = {output["name"]: output["intermediate"] for output in kernel.receipt["outputs"]}
    assert marks == {"top": True, "out": False, "side": False, "group": True}


@pytest.mark.parametrize(
    ("before", "body", "change", "cause"),
    [
        (
            "floor = 3",
            "out = src.query('qty > @floor')",
            "floor = 6",
            "cause: parameter floor 3 -> 6",
        ),
        (
            "cols = ['qty']",
            "out = src[cols]",
            "cols = ['item']",
            "cause: parameter cols",
        ),
        (
            "cfg = {'n': 1, 'x': 1}",
            "out = src.head(cfg['n'])",
            "cfg = {'n': 2, 'x': 2}",
            'cause: parameter cfg["n"] 1 -> 2',
        ),
        (
            "n = 1\ndef top():\n    return src.head(n)",
            "out = top()",
            "n = 2",
            "cause: parameter n 1 -> 2",
        ),
        (
            "def make(n):\n    return lambda: src.head(n)\ntop = make(1)",
            "out = top()",
            "top = make(2)",
            "cause: parameter top.n 1 -> 2",
        ),
        (
            "import numpy as np\nw = np.ones(4)",
            "out = src.qty * w",
            "w[0] = 2",
            "cause: input w",
        ),
        (
            "import numpy as np\nf = np.sqrt",
            "out = f(src.qty)",
            "f = np.log",
            "cause: parameter f",
        ),
        (
            "import dataclasses\n@dataclasses.dataclass\nclass C:\n    n: int\nc = C(1)",
            "out = src.head(c.n)",
            "c = C(2)",
            "cause: parameter c.n 1 -> 2",
        ),
        (
            "def tidy():\n    return src.head(1)",
            "out = tidy()",
            "def tidy():\n    return src.head(2)",
            "cause: code of tidy",
        ),
        (
            "class C:\n    def go(self):\n        return src.head(1)",
            "out = C().go()",
            "class C:\n    def go(self):\n        return src.head(2)",
            "cause: code of C.go",
        ),
        (
            "steps = [lambda d: d.head(1)]",
            "out = steps[0](src)",
            "steps = [lambda d: d.head(2)]",
            "cause: code of steps[0]",
        ),
        (
            "exec('def f():\\n    return src.head(1)')",
            "out = f()",
            "exec('def f():\\n    return src.head(2)')",
            "cause: code of f",
        ),
        (
            "",
            "out = src.head(1)",
            "src = src.iloc[::-1]",
            "cause: order or row labels of input src",
        ),
        (
            "import numpy as np\nnp.random.seed(0)",
            "out = src.sample(2)",
            "pass",
            "cause: random state",
        ),
        (
            "import numpy as np",
            "out = src.assign(noise=np.random.default_rng().random(4))",
            "pass",
            "not deterministic: its inputs, code, config and environment are the same",
        ),
        (
            "import sqlite3\nconn = sqlite3.connect(':memory:')\nconn.execute('create table t (a)')",
            "out = pd.read_sql('select * from t', conn)",
            "conn.execute('insert into t values (1)')",
            "cause: input sqlite:t",
        ),
        (
            "import os\nos.environ['N'] = '1'",
            "out = src.head(int(os.environ['N']))",
            "os.environ['N'] = '2'",
            "cause: environment variable N",
        ),
        (
            "!echo 1 > n.txt",
            "out = src.head(int(open('n.txt').read()))",
            "!echo 2 > n.txt",
            "cause: input n.txt",
        ),
        (
            "!echo 1 > n.txt",
            "n = !cat n.txt\nout = src.head(int(n[0]))",
            "!echo 2 > n.txt",
            "cause unknown; untracked: magics and shell commands",
        ),
        (
            "token = 'fig'",
            "out = src[src.item == token]",
            "token = 'x'",
            "cause: parameter token",
        ),
    ],
)
def test_a_change_is_blamed_on_what_made_it(kernel, before, body, change, cause):
    kernel.ok(before or "pass")
    kernel.task(body)
    kernel.ok(change)
    assert f"; {cause} · " in kernel.task(body).card


def test_a_frames_attrs_and_a_files_existence_are_not_taken_for_chance(kernel):
    kernel.ok("from pathlib import Path\nsrc.attrs['k'] = 1")
    body = "out = src.qty * src.attrs['k'] + Path('flag').exists()"
    kernel.task(body)
    kernel.ok("src.attrs['k'] = 2")
    assert "cause: parameter src.attrs" in kernel.task(body).card
    (kernel.folder / "flag").touch()
    assert "cause unknown; untracked: .exists()" in kernel.task(body).card


def test_with_inputs_unhashed_the_cause_is_unknown(kernel):
    kernel.task("out = src.head(1)", "t --no-hash-inputs")
    kernel.ok("src.loc[0, 'qty'] = 5")
    ran = kernel.task("out = src.head(1)", "t --no-hash-inputs")
    assert "cause unknown; untracked: input src" in ran.card


def test_comments_and_layout_are_not_code(kernel):
    kernel.ok("def top(d):\n    return d.head(1)")
    kernel.task("out = top(src)")
    kernel.ok("\n# the first row\ndef top( d ):\n\n    return (d\n        .head(1))  # one")
    kernel.task("# why\nout = top(\n    src,\n)")
    kernel.task("out = top(src[:])")
    first, second, third = (receipt["code_hash"] for receipt in kernel.receipts())
    assert first == second != third


@pytest.mark.parametrize("where", ["an earlier cell", "the task"])
@pytest.mark.parametrize(
    ("imports", "call"), [("import helpers", "helpers.top"), ("from helpers import top", "top")]
)
def test_the_code_hash_follows_a_local_module_as_it_is_loaded(kernel, where, imports, call):
    def load(text):
        (kernel.folder / "helpers.py").write_text(text)
        kernel.ok(
            "import sys, importlib\nsys.modules.pop('helpers', None)\nimportlib.invalidate_caches()\nsys.dont_write_bytecode = True"
        )
        kernel.ok(imports if where == "an earlier cell" else "pass")

    body = f"{imports if where == 'the task' else ''}\nout = {call}(src)"
    load("N = 1\ndef top(d):\n    return d.head(N)\ndef other():\n    pass")
    kernel.task(body)
    load("N = 1\n\n# why\ndef top(d):\n    return d.head(N)\ndef other():\n    return 2")
    kernel.task(body)
    (kernel.folder / "helpers.py").write_text("N = 1\ndef top(d):\n    return d.tail(N)")
    kernel.task(body)
    assert len({receipt["code_hash"] for receipt in kernel.receipts()}) == 1

    load("N = 1\ndef top(d):\n    return d.tail(N)")
    changed = call if where == "an earlier cell" else "helpers.top"
    assert f"cause: code of {changed}" in kernel.task(body).card
    load("N = 22\ndef top(d):\n    return d.tail(N)")
    assert "cause: parameter helpers.N 1 -> 22" in kernel.task(body).card


def test_the_environment_holds_only_libraries_that_the_task_reaches(new_kernel):
    first, second = new_kernel(), new_kernel()
    first.task("out = src")
    second.ok("import polars, yaml")
    second.task("other = polars.DataFrame()\nyaml.safe_load('a')", "earlier")
    second.task("import jinja2\nout = src")
    alone, using, after = first.receipts()
    assert alone["environment_hash"] == after["environment_hash"] != using["environment_hash"]
    assert set(using["environment"]["packages"]) - set(alone["environment"]["packages"]) == {
        "polars",
        "pyyaml",
    }


def test_huge_things_get_one_digest_each(kernel):
    kernel.ok(
        "import numpy as np\nmany = dict.fromkeys(range(10_000), src)\nbig = np.zeros(2**24)\nlong = [0] * 10**6"
    )
    body = "out = len(many) + len(big) + len(long)\none = many[3]\nmore = dict(many)"
    kernel.task(body)
    assert kernel.receipt["untracked"] == {}
    assert kernel.names("inputs") == ["many", "big", "long", "many[3]"]
    kernel.ok("many[9_999] = src.head(1); big[-1] = 1; long[-1] = 1")
    card = kernel.task(body).card
    assert "more changed" in card
    assert "cause: input many, input big, input long" in card


def test_inference_runs_none_of_the_users_code(kernel):
    kernel.ok(
        "import collections\n"
        "class Loud:\n"
        "    def __getattribute__(self, name): print('touched', name)\n"
        "    def __repr__(self): print('touched')\n"
        "    def __eq__(self, other): print('touched')\n"
        "    def __len__(self): print('touched')\n"
        "loud = Loud(); lazy = collections.defaultdict(list); loop = [loud]; loop.append(loop)"
    )
    assert kernel.task("if False:\n    loud.x, lazy['a'], loop\nout = src").stdout == ""
    assert kernel.value("len(lazy)") == 0
    assert kernel.names("outputs") == ["out"]


def test_a_very_long_sum_is_analysed(kernel):
    kernel.task("out = src.qty" + " + 1" * 400)
    assert kernel.names("outputs") == ["out"]


def test_code_too_deep_to_analyse_still_runs_and_says_that_it_has_no_receipt(kernel):
    ran = kernel.task("out = src" + ".head()" * 250 + "\nlen(out)")
    assert ran.results == ["4"]
    assert "no receipt: recording raised RecursionError" in ran.card
    assert kernel.receipt["status"] == "error"
