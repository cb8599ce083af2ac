"""The report against a baseline folder, and the views of a receipt that is only a file."""

import re
import shutil

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from support.commands import keep, record, write_notebook

import ubunye_core

FILE = "receipts/notebooks/default/adults.json"
LOAD = "%%ubunye_task load\nnumbers = [1, 2, 3]"
DOUBLE = "%%ubunye_task double\ndoubled = [2 * n for n in numbers]"
TOTAL = "%%ubunye_task total\ntotal = sum(doubled)"


@pytest.fixture
def report(cli, project):
    def made(*flags):
        done = cli("report", "-o", "a.html", *flags)
        assert done.code == 0, done.err
        page = BeautifulSoup((project / "a.html").read_text("utf-8"), "html.parser")
        for node in page.select(".u-node"):
            (section,) = page.select(node.parent["href"])
            name = node.select_one(".u-name").text
            assert "u-task" not in node["class"] or name in section.parent.summary.text
        return page

    return made


def flags(page, kind="task"):
    nodes = page.select(f".u-node.u-{kind}")
    return {n.select_one(".u-name").text: [f.text for f in n.select("tspan")] for n in nodes}


def tab(page, label):
    return next(s for s in page.select(".u-tabs summary") if s.text == label).parent.text


def clone(cli):
    assert cli("lineage", "export", "-o", "receipts").code == 0
    shutil.rmtree(".ubunye")


def test_in_a_fresh_clone_each_tab_is_against_the_baseline(cli, report):
    record("adults", (34, 17))
    record("steady", outputs=["kept"])
    record("retired", outputs=["old"])
    clone(cli)
    # The run before the last one is no baseline here.
    for _ in range(2):
        record("adults", (35, 17))
    record("steady", outputs=["kept"])
    page = report("--baseline", "receipts", "--show-rows", "--show-code")
    assert flags(page) == {"adults": ["≠ changed"], "steady": [], "retired": ["✗ removed"]}
    assert flags(page, "table") == {"adults": ["≠ changed"], "kept": []}
    assert re.search("Since baseline.*changed", tab(page, "Summary"))
    assert "≠ changed" in tab(page, "Trace")
    assert "Since baseline: changed" in tab(page, "Tables")
    assert "adults" in tab(page, "Why")
    assert "not in the store" not in page.text
    assert "last run" not in page.text


def test_each_box_opens_a_section_after_a_crash_a_removal_and_with_one_task(cli, report):
    write_notebook("a.ipynb", LOAD, DOUBLE, TOTAL)
    assert cli("run", "a.ipynb").code == 0
    assert cli("lineage", "export", "-o", "receipts").code == 0
    page = report("--baseline", "receipts", "-t", "double")
    assert flags(page) == {"load": ["- not gated"], "double": [], "total": ["- not gated"]}

    write_notebook("a.ipynb", LOAD, f"{DOUBLE}\n1 / 0", TOTAL)
    assert cli("run", "a.ipynb").code != 0
    for baseline in ("receipts", "previous"):
        found = flags(report("--baseline", baseline))
        assert found["double"] == ["✗ failed"]
        assert re.fullmatch(". not (run|gated)", *found["total"])

    write_notebook("a.ipynb", LOAD, DOUBLE)
    assert cli("run", "a.ipynb").code == 0
    assert flags(report("--baseline", "receipts"))["total"] == ["✗ removed"]


def test_each_changed_table_has_its_name_above_its_rows(report):
    for number in (1, 2):
        with ubunye_core.task("t") as run:
            run.output("first", pd.DataFrame({"n": [770 + number]}))
            run.output("second", pd.DataFrame({"n": [880 + number]}))
    details = tab(report("--show-rows"), "Compare").partition("second")[2]
    assert re.search("first.*Rows.*772.*second.*Rows.*882", details)


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        (["show", "--run-id", FILE], "adults · success"),
        (["timings", "--run-id", FILE], "adults · success"),
        (["compare", "--run-id1", FILE, "--run-id2", FILE], "= unchanged"),
    ],
)
def test_a_receipt_file_opens_in_a_fresh_clone(cli, command, phrase):
    record("adults")
    clone(cli)
    done = cli(*command)
    assert (done.code, done.err) == (0, "")
    assert phrase in done.out


def test_a_receipt_file_compares_with_a_clones_first_run(cli):
    keep({"age": [34]}, "adults")
    clone(cli)
    keep({"age": [35]}, "adults")
    assert "The gate fails" in cli("compare", "--run-id1", FILE).out


def test_a_report_has_numbers_on_request(report):
    for total in (4100, 5200):
        with ubunye_core.task("t") as run:
            run.output("total", total)
    assert not re.search("5,?200", report().main.text)
    assert re.search("4,?100 → 5,?200", report("--show-values").main.text)
