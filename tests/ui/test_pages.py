"""Each page, built from a real store as a widget asks for it."""

import json
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import RECORDS
from support.commands import keep, receipt_file, record

import ubunye_core
from ubunye_core.model.errors import UbunyeError
from ubunye_core.store import Store
from ubunye_nb import timings_chart
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.html import as_fragment
from ubunye_nb.ui.documents.text import as_text
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.site import Site

T = "notebooks/default/t"


def make(*given, **options):
    return keep(*given, **options).run_id


def text(route):
    return as_text(page(Site(Store(), baseline=Path("receipts")), route))


def html(route):
    return as_fragment(page(Site(Store()), route))


def moved(route):
    return re.findall(r"<del>(.*?)</del> → <ins>(.*?)</ins>", html(route))


@pytest.mark.parametrize(
    ("second", "options", "verdict", "state", "tone"),
    [
        ([1], {}, "✓ The gate passes\n", "= unchanged", "muted"),
        ([2], {}, "✗ The gate fails", "≠ changed", "warn"),
        ([2], {"version": "0.2.0"}, "The version went from 0.1.0 to 0.2.0", "≠ changed", "warn"),
        ([object()], {}, "✗ The gate fails", "≠ changed", "warn"),
        ([1], {"hash": "rows-v1"}, "? The gate passes, but not", "⊘ not comparable", "unknown"),
    ],
)
def test_each_state_has_its_own_words_mark_and_look(second, options, verdict, state, tone):
    route = routes.Compared(T, make({"n": [1]}), make({"n": second}, **options))
    assert verdict in text(route)
    assert f'class="u-{tone} u-badge">{state}<' in html(route)


def test_two_runs_with_no_hash_are_unknown_and_never_unchanged():
    route = routes.Compared(T, *(make({"n": [object()]}) for _ in range(2)))
    assert re.search(r"out +\? unknown", text(route))


def test_runs_that_cannot_be_judged_say_so():
    first = record("t").run_id
    assert "Nothing to compare with" in text(routes.Compared(T, "", first))
    assert "could not judge\nThe baseline and the candidate are the same" in text(
        routes.Compared(T, first, first)
    )
    failed = record("t", fail=True).run_id
    assert "has status error" in text(routes.Compared(T, failed, first))
    assert re.search(r"adults +\? unknown", text(routes.Compared(T, first, failed)))
    with pytest.raises(UbunyeError, match="has status error"):
        text(routes.Export(T, failed))
    assert not Path("receipts").exists()


def test_an_exported_run_is_the_gates_baseline_even_if_it_is_not_the_latest(cli):
    first = record("t").run_id
    record("t", (35,))
    text(routes.Export(T, first))
    assert cli("gate", "--baseline", "receipts", "--json").json["baseline"]["run_id"] == first


def test_cells_are_marked_as_the_diff_sees_them_and_not_as_they_print():
    long = "x" * 500
    old = {"id": [1, 2, 3, 4], "n": [1, 2, 3, 4], "v": [1, "a", None, f"{long}A"]}
    new = {"id": [1, 2, 3, 4], "n": [1.0, 2.5, 3.0, 4.0], "v": ["1", "a", "null", f"{long}B"]}
    assert moved(routes.RowDiff(T, make(old), make(new), "out")) == [
        ("1", "&#x27;1&#x27;"),
        ("2", "2.5"),
        ("null", "&#x27;null&#x27;"),
        (f"…{'x' * 20}A", f"…{'x' * 20}B"),
    ]


def test_the_key_is_not_the_column_that_changed():
    runs = (make({"age": [age, 17], "name": ["a", "b"]}) for age in (34, 35))
    assert moved(routes.RowDiff(T, *runs, "out")) == [("34", "35")]


def test_paging_reaches_every_row_once():
    rows = range(650)
    runs = make({"id": rows, "n": 0}), make({"id": rows, "n": [n + 1 for n in rows]})
    start = routes.RowDiff(T, *runs, "out")
    seen = [int(now) for number in range(65) for _, now in moved(replace(start, changed=number))]
    assert seen == list(range(1, 651))
    assert "Rows 641 to 650 of 650" in text(routes.Sample(T, runs[1], "out", page=999))
    assert "649  650" in text(routes.Sample(T, runs[1], "out", page=999))


def test_wide_empty_and_labelled_tables_have_a_sample():
    wide = make(pd.DataFrame([range(450)]))
    assert text(routes.Sample(T, wide, "out", columns=2)).endswith("Columns 401 to 450 of 450")
    assert text(routes.Sample(T, make({"n": []}), "out")) == "It has no rows."
    grouped = pd.DataFrame({"k": ["a"], "n": [2]}).groupby("k").sum()
    assert text(routes.Sample(T, make(grouped), "out")).split() == ["k", "n", "a", "2"]


def test_the_schema_says_what_became_of_each_column():
    make({"same": [1], "edited": [1], "retyped": [1], "gone": [1]})
    shown = text(
        routes.TableAt(T, make({"same": [1], "edited": [2], "retyped": [1.0], "new": [1]}), "out")
    )
    rows = [" ".join(row.split()) for row in shown.splitlines()]
    assert set(rows) >= {
        "same int64 same values, maybe in other rows",
        "edited int64 ≠ values changed",
        "retyped int64 → float64 ≠ retyped",
        "new int64 + new",
        "gone int64 - dropped",
    }


def test_a_versions_lineage_is_the_plan_as_it_was_then():
    old, new = pd.DataFrame({"n": [1]}), pd.DataFrame({"n": [2]})
    make(old, "source")
    version = make(old * 10, reads={"out": old})
    make(new, "source")
    make(new * 10, reads={"out": new})
    titles = re.findall("<title>(.*?)</title>", html(routes.TableAt(T, version, "out")))
    assert [t for t in titles if "table" in t] == ["out, table, @1 · 1 row"] * 2


def test_the_graph_marks_failed_changed_and_stale_tasks_and_can_be_narrowed(cli):
    old, new = pd.DataFrame({"n": [1]}), pd.DataFrame({"n": [2]})
    make(old, "source")
    make(old * 10, "reader", {"out": old})
    make(new, "source")
    record("apart")
    record("apart", fail=True)

    def flags(*words):
        nodes = cli("graph", *words, "--json").json["nodes"]
        return {node["name"]: node["marks"] for node in nodes if node["kind"] == "task"}

    assert flags() == {"source": ["changed"], "reader": ["stale"], "apart": ["failed"]}
    assert list(flags("reader")) == ["source", "reader"]


def test_no_two_boxes_overlap_in_a_graph_of_200_tasks():
    frames = [pd.DataFrame({"n": [n]}) for n in range(200)]
    for n, frame in enumerate(frames):
        make(
            frame, f"t{n}", {f"in{m}": frames[m] for m in {n // 2, n * 7 // 8} if m < n}, keep=False
        )
    svg = ElementTree.fromstring(re.search("<svg.*</svg>", html(routes.Lineage()))[0])
    boxes = []
    for node in svg.iterfind(".//*[@data-node]"):
        x, y = map(float, re.findall(r"-?\d+", node.get("transform")))
        boxes.append((x, y, float(node[1].get("width")), float(node[1].get("height"))))
    assert len(boxes) == 400
    for a, b in combinations(boxes, 2):
        assert abs(a[0] - b[0]) >= (a[2] + b[2]) / 2 or abs(a[1] - b[1]) >= a[3]


def test_a_damaged_receipt_is_named_and_the_rest_still_shows():
    first, second = record("t"), record("t")
    receipt_file(first).write_text("{")
    for route in (
        routes.RunAt(T, second.run_id),
        routes.Lineage(),
        routes.Timings(T, second.run_id),
    ):
        assert f"{first.run_id}.json is unreadable" in text(route)
    with pytest.raises(UbunyeError, match="is not in the store, or is unreadable"):
        text(routes.RunAt(T, first.run_id))


def test_the_timings_chart_is_valid_altair_with_the_runs_own_numbers():
    record("t")
    with ubunye_core.task("t") as run:
        run.output("adults", pd.DataFrame({"age": [1, 2, 3]}))
    spec = timings_chart("t").to_dict()
    rows = [row for data in spec["datasets"].values() for row in data]
    steps = [row for row in rows if "step" in row]
    assert [step["label"] for step in steps][:2] == ["hash adults", "keep adults"]
    assert steps[-1]["to"] == pytest.approx(run.receipt.duration_sec * 1000)
    assert [row["rows"] for row in rows if "rows" in row] == [2, 3]
    assert {"run": 1.5, "about": "code 2"} in rows


def test_the_engines_records_show_too(cli):
    records = [json.loads(path.read_text()) for path in RECORDS.rglob("*.json")]
    runs = [found for found in records if isinstance(found, dict) and "run_id" in found]
    for run in runs:
        path = Path(".ubunye/lineage", run["usecase"], run["package"], run["task_name"])
        path.mkdir(parents=True, exist_ok=True)
        (path / f"{run['run_id']}.json").write_text(json.dumps(run))
    assert len(runs) > 3
    for run in runs:
        for words in (["show", "--run-id"], ["compare", "--run-id2"], ["timings", "--run-id"]):
            assert run["task_name"] in cli(*words, run["run_id"]).out
    assert cli("graph").code == 0
    assert cli("report", "-o", "a.html").code == 0


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["show", "adult"], "Did you mean adults?"),
        (["table", "adults@9"], "It has 1 version"),
        (["timings", "--run-id", "zz"], "no run id starts with it"),
        (["report", "-o", "a.ipynb"], "End it in .html"),
    ],
)
def test_a_mistake_is_one_line(cli, words, phrase):
    record()
    cli(*words).refused(phrase)


def test_a_value_that_became_zero_is_not_in_a_report_as_the_largest_difference(cli):
    make({"id": [1], "pay": [98765]})
    make({"id": [1], "pay": [0]})
    cli("report", "-o", "a.html")
    assert set(re.findall("1 row changed|98765", Path("a.html").read_text())) == {"1 row changed"}


def test_of_two_columns_with_one_name_the_changed_one_is_charted():
    runs = (make(pd.DataFrame([[1, "a", v]], columns=["id", "v", "v"])) for v in "bc")
    assert re.findall('aria-label="after: (.*?)"', html(routes.Spread(T, *runs, "out"))) == [
        "c 1 row",
        "b 0 rows",
    ]


def test_a_report_has_rows_and_code_only_on_request(cli):
    @ubunye_core.task("t")
    def tidy(people, suffix):
        return people.assign(name=people["name"] + str(suffix))  # an aside

    for suffix in (77_001, 77_002):
        tidy(pd.DataFrame({"id": [1], "name": ["Thandi"]}), suffix)

    row, comment, parameter = "Thandi", "an aside", "77001 -&gt; 77002"

    def report(*flags):
        assert cli("report", "-o", "a.html", *flags).code == 0
        written = Path("a.html").read_text()
        assert "parameter suffix" in written
        assert not re.search(r"""(src|href)=["']?(https?:|//)""", written)
        return {secret for secret in (row, comment, parameter) if secret in written}

    assert report() == set()
    assert report("--show-code") == {comment, parameter}
    with_rows = report("--show-rows")
    assert row in with_rows
    assert comment not in with_rows
