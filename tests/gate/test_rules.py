"""Rules from other packages, hooks that failed, and outputs that are not tables."""

import json
import os
from pathlib import Path

import pytest
from support.commands import CHANGED, program, receipt_file, record

from ubunye_core.store import Store
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.html import as_fragment
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.site import Site


@pytest.fixture
def gate_with_rule(tmp_path):
    """Runs the gate beside an installed package whose rule `mine` has this body."""

    def run(body, *flags, **variables):
        (info := tmp_path / "site" / "mine-1.dist-info").mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text("Name: mine\nVersion: 1")
        (info / "entry_points.txt").write_text("[ubunye.rules]\nmine = my_rules:rule")
        head = "from ubunye_core.gate.findings import Finding\ndef rule(comparison, policy):"
        (info.parent / "my_rules.py").write_text(f"{head}\n    {body}")
        environment = os.environ | {"PYTHONPATH": str(info.parent)} | variables
        return program("ubunye-nb", "gate", *flags, env=environment)

    return run


def test_a_plugin_rule_comes_last_and_gets_the_row_diffs_and_the_policy(gate_with_rule):
    record(), record(ages=CHANGED)
    body = "yield Finding('mine', 'fail', f'{sum(comparison.row_diffs[\"adults\"].counts)} {policy.atol}')"
    gated = gate_with_rule(body, "--allow-data-change", "--atol", 0.5, "--json")
    assert gated.code == 1
    assert [finding["rule"] for finding in gated.json["findings"]] == ["run", "data", "mine"]
    assert gated.json["findings"][-1]["detail"] == "1 0.5"


def test_a_new_task_is_compared_with_itself(gate_with_rule):
    record(), record(), record("new")
    gated = gate_with_rule("yield Finding('mine', 'ok', str(comparison.has_baseline))", "--json")
    assert [task["findings"][-1]["detail"] for task in gated.json["tasks"]] == ["True", "False"]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("not python", "raised NameError"),
        ("is not python", "could not be loaded"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("return None", "raised TypeError"),
        ("yield 'fine'", "yielded something that is not a valid Finding"),
        ("yield Finding('mine', 'failed', 'x')", "yielded something that is not a valid Finding"),
        ("yield Finding('mine', 'ok', 3)", "yielded something that is not a valid Finding"),
    ],
)
def test_a_faulty_plugin_rule_leaves_the_gate_unable_to_judge(gate_with_rule, body, fault):
    record(), record()
    gate_with_rule(body).refused(f"The plugin rule mine {fault}.")


def test_a_plugins_message_shows_only_when_debugging(gate_with_rule):
    record(), record()
    body = "raise ValueError('Ayanda')"
    assert "Ayanda" not in gate_with_rule(body).err
    assert "ValueError: Ayanda" in gate_with_rule(body, UBUNYE_DEBUG="1").err


def rewrite(receipt, **keys):
    receipt_file(receipt).write_text(json.dumps(receipt.to_dict() | keys))


def test_a_failed_hook_warns_and_can_stop_the_gate(cli):
    record()
    rewrite(record(), failed_hooks=["openai"])
    gated = cli("gate")
    assert gated.code == 0
    assert "could not watch: openai" in gated.out
    assert "could not watch: openai" in cli("show").out
    cli("gate", "--strict").refused("could not watch: openai")
    cli("gate", "--require-replay").refused("could not watch: openai", "may have gone live")


def test_after_an_edit_a_failed_hook_cannot_be_judged_until_the_version_rises(cli):
    record()
    rewrite(record(ages=(34, 16, 22)), failed_hooks=["pyspark"])
    cli("gate").refused("could not watch: pyspark", "may have changed")
    rewrite(record(ages=(34, 15, 22), version="0.2.0"), failed_hooks=["pyspark"])
    assert cli("gate").code == 0


def record_figure(data_hash):
    run = record()
    figure = {"name": "adults", "direction": "output", "format": "x", "location": "memory"}
    rewrite(run, outputs=[figure | {"kind": "figure", "data_hash": data_hash, "hash_method": "x"}])
    return run


def test_an_unchanged_value_needs_no_rows_or_schema(cli):
    record_figure("a"), record_figure("a")
    assert cli("gate", "--strict", "--max-row-change", 0).code == 0
    assert "same as last run" in cli("show").out


def test_a_changed_value_gets_no_row_diff(cli):
    first, second = record_figure("a"), record_figure("b")
    Path("ubunye.toml").write_text("rtol = 1")
    gated = cli("gate")
    assert gated.code == 1
    assert "tolerance" not in gated.out
    route = routes.Compared(str(first.task), first.run_id, second.run_id)
    html = as_fragment(page(Site(Store()), route))
    assert "≠ changed" in html
    assert "&quot;rows&quot;" not in html
    assert "&quot;spread&quot;" not in html
    assert "Rows are private" not in cli("compare").out
    assert cli("report", "-o", "r.html", "--show-rows").code == 0


def test_a_table_that_became_another_kind_has_changed(cli):
    record(), record_figure("a")
    gated = cli("gate")
    assert gated.code == 1
    assert "table -> figure" in gated.out
