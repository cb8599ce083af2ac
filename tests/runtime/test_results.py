"""Variables, displays and printed text as a task's outputs, in a real kernel."""

import pytest
from support.kernel import stored_text


def verdict(kernel, body):
    return " · ".join(kernel.task(body).card.split(" · ")[2:-1])


def roles(kernel):
    return {
        o["name"]: "scratch" if o["intermediate"] else o.get("kind", "table")
        for o in kernel.receipt["outputs"]
    }


def test_a_changed_number_beside_an_unchanged_frame(kernel):
    kernel.task("df = src\nauc = 0.881")
    assert verdict(kernel, "df = src\nauc = 0.657") == "auc 0.881 → 0.657; cause: code · same: df"


def test_code_and_handles_are_no_outputs(kernel):
    body = (
        "import sqlite3\nfrom math import pi\ndef f(): pass\nclass C: pass\n_hidden = 1\n"
        "conn = sqlite3.connect(':memory:')\nrest = iter([1, 2])\n%matplotlib inline"
    )
    kernel.task(body)
    assert verdict(kernel, body) == ""
    assert kernel.receipt["untracked"] == {}
    assert kernel.value("list(rest)") == [1, 2]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("total = 0\nfor n in range(3):\n    total += n", {"total": "value", "n": "scratch"}),
        ("floor = 3\nprint(src[src.qty > floor])", {"floor": "scratch", "print 1": "display"}),
        (
            "top = src.head(2)\nn = len(top)\ntop",
            {"top": "table", "n": "value", "display 1": "table"},
        ),
        ("a = len(src)\nb = a + 1", {"a": "scratch", "b": "value"}),
        ("a = len(src)\nb = a + 1\na = src.qty.max()", {"a": "value", "b": "value"}),
        ("a, b = 1, len(src)\nfor _ in 'ab':\n    a, b = b, a + b", {"a": "value", "b": "value"}),
        ("found = {}\nfound.__setitem__('a', 1)", {"found": "value"}),
        ("both = {'rows': src, 'n': 4}", {'both["rows"]': "table", 'both["n"]': "value"}),
        ("def f():\n    global g\n    g = 1\nf()", {"g": "value"}),
        (
            "import time\nstart = time.time()\nn = len(src)\ntook = time.time() - start",
            {"start": "scratch", "n": "value", "took": "scratch"},
        ),
        (
            "import matplotlib.pyplot as plt\nfig, axes = plt.subplots(2)\naxes[0].plot(src.qty)",
            {"fig": "scratch", "axes": "scratch", "figure 1": "figure"},
        ),
    ],
)
def test_results_and_scratch_values_are_told_apart_and_repeat(kernel, body, expected):
    kernel.task(body)
    assert roles(kernel) == expected
    assert verdict(kernel, body) == "same as last run"


@pytest.mark.parametrize(
    ("before", "body", "name"),
    [
        ("order = [3, 1]", "order.sort()", "order"),
        ("seen = {}\ndef note(d): d['a'] = 1", "note(seen)", "seen"),
        ("import numpy as np\nw = np.array([2, 1])", "w.sort()", "w"),
    ],
)
def test_a_change_in_place_is_an_output_on_every_run(kernel, before, body, name):
    kernel.ok(before)
    kernel.task(body)
    assert kernel.names("outputs") == [name]
    assert verdict(kernel, body) == "same as last run"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("src.qty.mean()", "src.qty.max() / 1", "display 1 5 → 8"),
        ("src", "src[::-1]", "display 1 changed: shown in another order"),
        (
            "d = src.copy()\ndisplay(d)\ndel d",
            "d = src.copy()\nd.loc[0, 'qty'] = 0\ndisplay(d)\ndel d",
            "display 1 changed: 1 of 4 rows (qty)",
        ),
        ("print('a')\nprint(1)", "print('a')\nprint(2)", "print 2 changed: 1 of 1 line"),
        ("print('wait: 12 min')", "print('wait: 13 min')", "print 1 changed"),
        ("print('latency 0.1 ms')", "print('latency 0.2 ms')", "print 1 changed"),
        ("for _ in 'a': print(_)", "for _ in 'ab': print(_)", "print 1 changed: 1 → 2 lines"),
        (
            "print(1)\nprint(2)",
            "print(0)\nprint(1)\nprint(2)",
            "new: print 1 · same: print 2, print 3",
        ),
        ("src.style.set_caption('a')", "src.style.set_caption('b')", "display 1 changed"),
        ("top = {'token': 'the'}", "top = {'token': 'a'}", "top changed"),
        ("best_key = 'a1'", "best_key = 'a2'", "best_key changed"),
        *(
            (
                f"with {option.format(1)}: display({shown})",
                f"with {option.format(2)}: display({shown})",
                "display 1 changed",
            )
            for option, shown in [
                ("pd.option_context('display.float_format', '{{:.{}f}}'.format)", "src.qty / 3"),
                ("__import__('numpy').printoptions(precision={})", "src.qty.values / 3"),
            ]
        ),
        ("tally = 'pass: 30'", "tally = 'pass: 31'", "tally changed"),
        ("print(0.5, end='\\r')", "print(0.6, end='\\r')", "print 1 changed"),
        *(
            (
                f"from datetime import *\n{code.format(30)}",
                f"from datetime import *\n{code.format(60)}",
                name,
            )
            for code, name in [
                ("since = date.today() - timedelta(days={})", "since changed"),
                ("print(datetime.now().year - {})", "print 1 changed"),
                (
                    "print(f'[{{datetime.now():%S.%f}}] wait {{len(src) / {}:.2f}} s')",
                    "print 1 changed",
                ),
                ("print(len(src) * {}, datetime.now().microsecond)", "print 1 changed"),
            ]
        ),
        ("!echo 1", "!echo 2", "print 1 changed"),
        (
            "from IPython.display import Markdown\nMarkdown('a')",
            "from IPython.display import Markdown\nMarkdown('b')",
            "display 1 changed",
        ),
        (
            "import time\nt = time.time()\nprint(f'auc 0.8 in {time.time() - t:.6f}s', len(src))",
            "import time\nt = time.time()\nprint(f'auc 0.6 in {time.time() - t:.6f}s', len(src))",
            "print 1 changed",
        ),
    ],
)
def test_what_is_shown_counts(kernel, old, new, expected):
    kernel.task(old)
    assert verdict(kernel, new).startswith(expected)


@pytest.mark.parametrize(
    "noise",
    [
        "import sys, os\nprint(os.urandom(4), file=sys.stderr)",
        "_kept = [*globals().get('_kept', []), object()]\nprint(_kept[-1])\n_kept[-1]",
        "import time\nt = time.perf_counter()\nprint('took', time.perf_counter() - t)",
        "import time\nt = time.perf_counter()\nprint(f'{len(src)} rows in {time.perf_counter() - t:.9f} s')",
        "from datetime import datetime\nnow = datetime.now()\nprint(f'Made at {now}')\nnow",
        "%time n = len(src)",
        "import time\nt = time.time()\nprint('rows', len(src), 'ms', (time.time() - t) * 1000)",
        "import time\nt = time.time()\nprint('%d rows in %.9fs' % (len(src), time.time() - t))",
        "src.style.highlight_max('qty')",
        "import time\nsearch = src.assign(mean_fit_time=time.perf_counter())",
        "import sys\nfrom tqdm import tqdm\nfor _ in tqdm(range(9), file=sys.stdout): pass",
        "import os\nfrom IPython.display import clear_output\nprint(os.urandom(4))\nclear_output()",
        "import os\n_place = display(os.urandom(4), display_id=True)\n_place.update('done')",
        "import os\nprint(f'{os.urandom(4).hex()}\\rdone')",
    ],
)
def test_what_differs_in_every_run_does_not_count(kernel, noise):
    kernel.task(f"out = src\n{noise}")
    assert verdict(kernel, f"out = src.copy()\n{noise}") == "same as last run"


def test_a_timer_of_an_earlier_task_is_no_cause(kernel):
    for floor in (1, 2):
        kernel.task("import time\nstart = time.time()", "begin")
        kernel.task("took = time.time() - start", "end")
        kernel.ok(f"floor = {floor}")
        card = kernel.task("print(took)\nn = floor * 2").card
    assert "n 2 → 4; cause: parameter floor 1 -> 2 · same: print 1" in card


def test_text_that_differs_with_no_cause_is_volatile(kernel):
    body = "import random\nn = len(src)\nprint(random.Random().random())"
    kernel.task(body)
    assert verdict(kernel, body) == "volatile: print 1 · same: n"


def test_a_flood_of_displays_gets_one_digest(kernel):
    kernel.task("for _ in range(130): display(_)")
    assert len(kernel.names("outputs")) == 101
    assert "other displays changed" in verdict(kernel, "for _ in range(130): display(_ + _ // 129)")


def test_the_stream_and_the_formatter_are_left_as_they_were(kernel):
    patched = "[sorted({'format', 'publish'} & {*vars(get_ipython().display_formatter), *vars(get_ipython().display_pub)}), 'ubunye' in str(getattr(__import__('sys').stdout.write, '__module__', ''))]"
    kernel.task("print(1)\n2")
    kernel.run("%%ubunye_task t\n1 / 0")
    assert kernel.value(patched) == [[], False]


def test_text_is_named_and_a_secret_is_not_recorded(kernel):
    kernel.ok("who = ['Zephyrine', 'Quillon']")
    for number in (0, 1):
        ran = kernel.task(
            f"name = who[{number}]\nprint(name)\napi_key = 'k' * 9 + name\nsig = 0.05"
        )
    assert "Quillon" not in ran.card + ran.html + stored_text(kernel.folder / ".ubunye/lineage")
    assert kernel.dataset("outputs", "api_key")["data_hash"] is None
    assert kernel.dataset("outputs", "sig")["data_hash"]


def test_a_variable_that_holds_an_environment_variable_has_no_shared_digest(kernel):
    kernel.ok("import os; os.environ['WHERE'] = 'north'")
    kernel.task("where = os.environ['WHERE']\nprint(1)\nout = pd.DataFrame({'n': ['1']})")
    assert kernel.dataset("outputs", "where")["data_hash"] is None
    assert kernel.names("outputs") == ["where", "out", "print 1"]


def test_a_key_from_a_json_file_is_shared_only_as_a_digest(kernel):
    (kernel.folder / "j.json").write_text('{"Zephyrine": [1]}')
    body = "import json\nparts = {k: pd.DataFrame(v) for k, v in json.load(open('j.json')).items()}"
    assert "Zephyrine" not in kernel.task(body).card + stored_text(
        kernel.folder / ".ubunye/lineage"
    )


def test_out_and_read_table_take_any_kind(kernel):
    kernel.task("scores = {'auc': 0.5}\nprint(1)", "t --out scores")
    assert kernel.names("outputs") == ["scores"]
    assert kernel.value("__import__('ubunye_core').read_table('scores@HEAD')") == {"auc": 0.5}
    assert "a file holds one frame" in kernel.run("%%ubunye_task t --out n=n.csv\nn = 1").traceback
