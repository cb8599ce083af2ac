"""The policy's file: its keys, its errors, and the views that judge by it."""

import json
import sys
from pathlib import Path

import pytest
from support.commands import CHANGED, git, keep, program, record, write_notebook
from support.kernel import PRELUDE
from support.panel import Panel
from support.repositories import LOAD, adults, commit, start_repository

from ubunye_core.model.policy import Policy, load_policy
from ubunye_nb.cli.gate import gate_command

FLAGS = [flag for flag in gate_command.params if flag.param_type_name == "option"]


def write(text, name="ubunye.toml"):
    Path(name).write_text(text)


def test_every_flag_has_a_key_with_its_spelling():
    keys = {max(flag.opts, key=len).lstrip("-"): flag.name for flag in FLAGS}
    for name in ("usecase-dir", "lineage-dir", "lineage-backend", "json"):
        del keys[name]
    keys["outputs"] = "outputs"  # a list of tables has no flag
    Policy.model_rebuild()  # before 2.11, pydantic gives the aliases only when it builds a model
    assert keys == {field.alias: name for name, field in Policy.model_fields.items()}


def test_every_boolean_flag_has_a_no_form():
    for flag in FLAGS:
        if flag.is_flag and flag.name != "json":
            assert flag.secondary_opts == [flag.opts[0].replace("--", "--no-")]


def test_python_code_names_the_fields_with_underscores():
    assert Policy(max_row_change=0.1).max_row_change == 0.1
    with pytest.raises(ValueError, match="max_rows"):
        Policy(max_rows=1)


@pytest.mark.parametrize(
    ("name", "head", "source"),
    [
        ("ubunye.toml", "", "ubunye.toml"),
        ("pyproject.toml", "[tool.ubunye]\n", "[tool.ubunye] in pyproject.toml"),
    ],
)
def test_a_key_acts_as_its_flag_and_is_named_in_the_output(cli, name, head, source):
    record(), record(ages=CHANGED)
    write(f"{head}allow-data-change = true\nmax-seconds = 60", name)
    note = f"{source} sets allow-data-change, max-seconds."
    gated = cli("gate")
    assert gated.code == 0
    assert gated.out.count(note) == 1
    assert cli("gate", "--json").json["notes"] == [note]


def test_a_flag_overrides_its_key(cli):
    record(), record(ages=CHANGED)
    write("allow-data-change = true")
    assert cli("gate", "--no-allow-data-change").code == 1
    write("allow-data-change = true\nmax-seconds = 0")
    assert cli("gate").code == 1
    assert cli("gate", "--max-seconds", 60).code == 0


def test_keys_choose_the_tasks_unless_flags_do(cli):
    record("a/same"), record("a/same"), record("b/other"), record("b/other", CHANGED)
    write('package = "a"')
    assert cli("gate").code == 0
    assert cli("gate", "-t", "b/other").code == 1
    write('task = "a/same"')
    assert cli("gate").code == 0
    assert cli("gate", "-t", "other").code == 1


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("max-row-chnge = 1", "Did you mean max-row-change?"),
        ("max_row_change = 1", "Did you mean max-row-change?"),
        ('lineage-dir = "x"', "no such key"),
        ("rtol = nan", "rtol: should be a finite number"),
        ("max-seconds = inf", "finite number"),
        ("max-row-change = -1", "greater than or equal to 0"),
        ("rtol = true", "rtol: should be a valid number"),
        ('rtol = "0.1"', "rtol: should be a valid number"),
        ('allow-data-change = "false"', "should be a valid boolean"),
        ('report = "report.pdf"', "should end in .html"),
        ('summary = ""', "should be a path"),
        ("junit = 3", "should be a path"),
        ('var = ["region"]', "var[0]: should be NAME=VALUE"),
        ("allow-host = { a = 1 }", "a list of text"),
        ("strict = true\nrtol 1\n", "line 2"),
        ("strict = true\nnotebook = [", "line 2"),
    ],
)
def test_a_bad_policy_is_one_line_and_exit_2(cli, text, phrase):
    record(), record()
    write(text)
    cli("gate").refused("ubunye.toml", phrase)


@pytest.mark.parametrize("words", ["gate", "compare", "report -o r.html"])
@pytest.mark.parametrize("content", [b"[project", b"\xff\xfe", b"[tool]\nubunye = 1"])
def test_no_command_judges_by_a_broken_pyproject(cli, words, content):
    record(), record()
    Path("pyproject.toml").write_bytes(content)
    cli(*words.split()).refused("pyproject.toml")


def test_a_bad_policy_is_in_the_summary_and_spares_commands_that_do_not_judge(cli):
    record()
    write("rtoll = 1")
    cli("gate", "--summary", "summary.md")
    assert "Did you mean rtol?" in Path("summary.md").read_text()
    assert cli("status").code == 0


def test_two_policies_in_one_folder_are_refused(cli):
    record(), record()
    write("strict = true")
    write("[tool.ruff]", "pyproject.toml")
    assert cli("gate").code == 0
    write("[tool.ubunye]", "pyproject.toml")
    cli("gate").refused("ubunye.toml and [tool.ubunye] in pyproject.toml")


def test_the_nearest_policy_within_the_repository_counts(project):
    (root := project / "top" / "store").mkdir(parents=True)
    write("rtol = 1")
    assert load_policy(root).rtol == 0
    git("init", folder="top")
    assert load_policy(root).rtol == 0
    write("rtol = 2", "top/ubunye.toml")
    write("[project]", "top/store/pyproject.toml")
    assert load_policy(root).note == "../ubunye.toml sets rtol."
    write("[tool.ubunye]\nrtol = 3", "top/store/pyproject.toml")
    assert load_policy(root).rtol == 3


def test_paths_are_relative_to_the_file(cli, project, monkeypatch):
    record()
    cli("lineage", "export", "-o", "receipts")
    record(ages=CHANGED), record(ages=CHANGED)
    write('baseline = "receipts"\nsummary = "out/gate.md"')
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert cli("gate").code == 1
    assert "The gate fails" in (project / "out" / "gate.md").read_text()


def test_a_run_id_and_a_date_need_no_care(cli, project):
    first, _, _ = record(), record(ages=CHANGED), record(ages=CHANGED)
    write(f'baseline = "{first.short_id}"\ndt = 2026-11-30')
    assert cli("gate").code == 1
    assert load_policy(project).dt == "2026-11-30"


def test_notebook_keys_are_unused_on_stored_runs(cli):
    record(), record()
    write('base = "main"\ntimeout = 5\nvar = "a=1"')
    assert cli("gate").code == 0
    write('notebook = "absent.ipynb"\nbase = "main"')
    assert cli("gate", "--baseline", "previous").code == 0
    assert cli("gate", "--candidate", "latest").code == 0
    cli("gate", "--baseline", "previous", "--base", "main").refused("does not go with --base")


def test_the_notebook_key_runs_both_sides(cli):
    start_repository()
    write_notebook("a.ipynb", LOAD, adults())
    commit()
    write_notebook("a.ipynb", LOAD, adults(30))
    write('notebook = "a.ipynb"\nbaseline = "unused"\nallow-data-change = true')
    cli("gate").refused("Add --base")
    gated = cli("gate", "--base", "HEAD")
    assert gated.code == 0
    assert "1 row removed" in gated.out
    assert "ubunye.toml sets notebook, baseline, allow-data-change." in gated.out


def test_the_report_and_compare_follow_the_tolerance(cli):
    keep({"x": [1.0]}), keep({"x": [1.0 + 1e-9]})
    assert "The gate fails" in cli("compare").out
    write("rtol = 1e-6")
    assert cli("gate").code == 0
    assert "✓ The gate passes" in cli("compare").out
    cli("report", "-o", "r.html")
    assert "The gate passes" in Path("r.html").read_text()


def test_a_passing_gate_with_a_policy_imports_no_data_library():
    record(), record()
    write("rtol = 1e-6")
    script = (
        "import sys; from ubunye_nb.cli import execute; assert execute(['gate']).exit_code == 0\n"
        "print(sorted({'pandas', 'numpy', 'pyarrow'} & set(sys.modules)))"
    )
    assert program(sys.executable, "-c", script).out == "[]\n"


def cell(x):
    return f"%%ubunye_task t\nout = pd.DataFrame({{'x': [{x!r}]}})"


@pytest.fixture
def tolerant(kernel):
    write('rtol = 1e-6\nnotebook = "absent.ipynb"', kernel.folder / "ubunye.toml")
    kernel.ok(cell(1.0))
    return kernel


def test_a_card_does_not_warn_of_a_change_within_the_tolerance(tolerant):
    card = tolerant.ok(cell(1 + 1e-9)).card
    assert card.startswith("✓")
    assert "out changed within the tolerance" in card
    assert tolerant.ok(cell(1 + 1e-9)).card.startswith("✓")
    assert "out changed: 1 of 1 row (x)" in tolerant.ok(cell(2.0)).card


def test_a_card_warns_once_small_changes_add_up(tolerant):
    tolerant.ok(cell(1 + 8e-7))
    assert "out changed earlier at version" in tolerant.ok(cell(1 + 16e-7)).card


def test_the_magics_follow_the_tolerance_and_ignore_the_notebook_key(tolerant):
    tolerant.ok(cell(1 + 1e-9))
    assert json.loads(tolerant.ok("%ubunye gate --json").stdout)["ok"] is True
    compared = tolerant.ok("%ubunye compare").displays[-1]["text/plain"]
    assert "✓ The gate passes" in compared
    assert "within the tolerance" in compared


def test_the_panel_follows_the_tolerance(tolerant):
    panel = Panel(tolerant, PRELUDE, cell(1 + 1e-9))
    panel.run_all()
    text = panel.gate()
    assert "The gate passes" in text
    assert "ubunye.toml sets rtol, notebook." in text
    (badge,) = panel.badges()
    assert badge["tone"] == "ok"
    assert "within the tolerance" in badge["reason"]


def test_a_card_reads_rows_only_for_a_change_that_may_be_harmless(new_kernel):
    kernel, has_diffed = (
        new_kernel(),
        "'ubunye_core.adapters.eager.weighed_rows' in __import__('sys').modules",
    )
    made = "%%ubunye_task t\nout = pd.DataFrame({{'n': [{}], 'x': [{}]}})".format
    kernel.run_all(made(1, 0.5), made(2, 0.5), made(3, 0.3), made(3, 0.3))
    assert kernel.value(has_diffed) is False
    assert "out: float noise" in kernel.ok(made(3, 0.1 + 0.2)).card
    assert kernel.value(has_diffed) is True


def test_a_card_follows_limits_and_allowed_removals(kernel):
    write('allow-removed = "t.more"\nmax-row-change = 0.1', kernel.folder / "ubunye.toml")
    kernel.task("out = src.copy()\nmore = src.copy()")
    card = kernel.task("out = src.copy()").card
    assert card.startswith("✓")
    assert "removed, as allowed: more" in card
    assert "the limit is 10%" in kernel.task("out = src.head(1)").card


def test_a_broken_pyproject_does_not_break_a_cell(kernel):
    write("[project", kernel.folder / "pyproject.toml")
    assert "the policy is unreadable: pyproject.toml" in kernel.ok(cell(1.0)).card
    assert kernel.receipt["status"] == "success"


@pytest.mark.parametrize(
    ("shown", "passes"),
    [
        ("src.assign(x=src.x + 1e-9)", True),
        ("src.sort_values('x', ascending=False)", False),
        ("src.assign(x=src.x + [1e-9, 0, 0]).iloc[[0, 2, 1]]", False),
        ("src.assign(x=src.x + 1e-9).sort_values('x', ascending=False)", False),
    ],
)
def test_a_tolerance_does_not_excuse_the_order_of_a_shown_table(new_kernel, shown, passes):
    kernel = new_kernel()
    write("rtol = 1e-6")
    kernel.ok("import pandas as pd\nsrc = pd.DataFrame({'id': list('abc'), 'x': [1.0, 2.0, 3.0]})")
    kernel.ok("%%ubunye_task t\nsrc.sort_values('x')")
    assert kernel.ok(f"%%ubunye_task t\n{shown}").card.startswith("✓") == passes
    assert json.loads(kernel.run("%ubunye gate --json").stdout)["ok"] == passes
