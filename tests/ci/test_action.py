"""The Action's own steps, as GitHub would run them on a pull request."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import yaml
from support import REPOSITORY
from support.commands import git, program, write_notebook
from support.repositories import AGES, LOAD, adults, commit, grown, start_repository

ACTION = REPOSITORY / ".github" / "actions" / "gate"
DEFINITION = yaml.safe_load((ACTION / "action.yml").read_text())
STEPS = [step for step in DEFINITION["runs"]["steps"] if "run" in step]


def test_no_input_is_written_into_a_script_and_each_is_used():
    assert not any("${{" in step["run"] for step in STEPS)
    used = set(re.findall(r"inputs\.([\w-]+)", json.dumps(DEFINITION["runs"])))
    assert used == set(DEFINITION["inputs"])


def test_the_actions_defaults_leave_the_policys_keys_alone(tmp_path):
    start_repository()
    write_notebook("broken.ipynb", "%%ubunye_task broken\n1 / 0")
    commit()
    git("tag", "release")
    write_notebook("a.ipynb", AGES, grown(30))
    Path("ubunye.toml").write_text('notebook = "a.ipynb"\nbase = "release"\nsummary = "gate.md"')
    environment = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    for name, about in DEFINITION["inputs"].items():
        environment[f"INPUT_{name.upper().replace('-', '_')}"] = about["default"]

    done = program(sys.executable, ACTION / "steps.py", "gate", env=os.environ | environment)
    assert done.code == 1, done
    assert "broken" not in done.out
    assert "release (" in done.out
    assert "ubunye.toml sets notebook, base, summary." in Path("gate.md").read_text()
    assert (tmp_path / "GITHUB_STEP_SUMMARY").read_text() == Path("gate.md").read_text()


@pytest.mark.install
def test_the_steps_gate_a_pull_request_from_a_shallow_checkout(tmp_path, project):
    start_repository()
    write_notebook("a.ipynb", LOAD, adults())
    stale_base = commit()
    git("switch", "-c", "change")
    write_notebook("a.ipynb", LOAD, adults(30))
    head = commit()
    git("switch", "main")
    Path("people.csv").write_text("name,age\nDana,50\nEli,20\nFemi,25\n")
    commit("main moves on")
    git("switch", "-c", "merge")
    git("merge", "change", "-m", "as GitHub does")
    workspace = tmp_path / "workspace"
    git("clone", "--depth=1", project.as_uri(), workspace)
    event = {"pull_request": {"base": {"sha": stale_base}, "head": {"sha": head}}}
    (tmp_path / "event.json").write_text(json.dumps(event))

    # In place of setup-python: one that has pip and the dependencies, and not the project.
    venv.create(python := tmp_path / "python")
    (next(python.glob("lib/*/site-packages")) / "outer.pth").write_text(
        sysconfig.get_path("purelib")
    )
    files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    environment = os.environ | {name: str(path) for name, path in files.items()}
    environment |= {
        "PATH": f"{python / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(ACTION),
        "GITHUB_WORKSPACE": str(workspace),
        "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
    }

    def run(step, **given):
        inputs = {name: about["default"] for name, about in DEFINITION["inputs"].items()} | given
        own = {
            k: re.sub(r"\$\{\{ inputs\.(\S+) \}\}", lambda m: inputs[m[1]], v)
            for k, v in step["env"].items()
        }
        for path in files.values():
            path.write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            command, cwd=workspace, env=environment | own, capture_output=True, text=True
        )
        return done.returncode, files["GITHUB_OUTPUT"].read_text(), done.stdout + done.stderr

    install, gate = STEPS
    assert run(install)[0] == 0
    assert list(python.glob("lib/*/site-packages/ubunye_nb/ui/frontend/view.js"))

    code, output, log = run(gate)
    assert code == 1, log
    assert output == "passed=false\n", log
    assert "::error file=a.ipynb" in log, log
    assert "2 rows removed" in files["GITHUB_STEP_SUMMARY"].read_text()
    assert run(gate, **{"gate-args": "--allow-data-change", "task": "adults", "all-cells": "true"})[
        :2
    ] == (
        0,
        "passed=true\n",
    )

    hostile = '$(touch made) `touch made`"; touch made; "'
    for name in ("notebooks", "baseline-ref", "gate-args"):
        assert run(gate, **{name: hostile})[:2] == (2, "passed=false\n")
    assert run(gate, **{"all-cells": "yes"})[:2] == (2, "passed=false\n")
    assert git("status", "--porcelain", folder=workspace) == ""
