"""Who sees what of a why, and what bad input gives."""

import pandas as pd
import pytest
from support.commands import keep
from support.shop import Shop, orders, raised

import ubunye_core


def revenue(frame, floor):
    with ubunye_core.task("load") as run:
        run.input("sold", frame)
        run.output("orders", frame)
    with ubunye_core.task("sums") as run:
        run.input("orders", frame)
        run.output("revenue", float(frame.amount[frame.amount > floor].sum()))


@pytest.fixture
def moved(kernel, monkeypatch):
    shop = Shop(kernel)
    shop.write("orders", raised(orders(), 100, region="east"))
    shop.change(("kept.amount.sum()", 'kept.amount.sum() + len("hush") * 0'))
    monkeypatch.chdir(kernel.folder)
    monkeypatch.delenv("CI", raising=False)
    return shop


def test_a_terminal_has_segments_and_code_and_rows_on_request(moved, cli):
    out = cli("why", "revenue").out
    assert "of the rise is in region = east, which had 2" in out
    assert '+revenue = kept.amount.sum() + len("hush") * 0' in out
    assert "fees =" not in out.replace("`", "\n").split("\n-")[1]
    assert "the first 5" not in out
    assert "the first 5" in cli("why", "revenue", "--show-rows").out


def test_ci_and_a_saved_notebook_have_no_text_rows_or_code(moved, cli, monkeypatch):
    total = f"{orders().amount[orders().amount > 5].sum():,.0f}"
    shown = moved.kernel.ok("%ubunye why revenue").cards[-1]
    saved = [shown["text/plain"], shown["text/html"]]
    monkeypatch.setenv("CI", "true")
    logs = [cli("why", "revenue").out, cli("why", "revenue", "--json").out]
    for text in (*saved, *logs, moved.kernel.ok("%ubunye why revenue --json").stdout):
        assert "region" in text
        assert "east" not in text.replace("least", "")
        assert "hush" not in text
    assert [total in text for text in (*saved, *logs)] == [True, True, False, False]
    assert total in cli("why", "revenue", "--show-values").out


def test_function_tasks_are_linked_by_their_content(cli):
    revenue(orders(), 0)
    revenue(raised(orders(), region="east"), 0)
    found = cli("why", "revenue", "--json").json
    assert [step["name"] for step in found["steps"]] == ["orders", "revenue"]
    assert [cause["name"] for cause in found["causes"]] == ["sold"]


def test_it_says_when_there_is_nothing_to_explain(cli):
    keep({"a": [1]})
    assert "Nothing to compare with" in cli("why", "out").out
    keep({"a": [1]})
    assert "out is the same in every run" in cli("why", "out").out


def test_bad_input_names_the_cause(cli):
    for n in range(3):
        keep({"a": [n]})
    with ubunye_core.task("other") as run:
        run.output("more", pd.DataFrame({"a": [1]}))
    cli("why", "uot").refused("There is no output uot", "out")
    cli("why", "out@9").refused("does not exist")
    cli("why", "out@1..2", "out@3").refused("two versions, or one range")
    cli("why", "out@1", "more@1").refused("not versions of one output")
