"""`gate --notebook`, in real repositories. Every call also checks that nothing was touched or left."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import nbformat
import psutil
import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from support.commands import git, program, write_notebook, write_unmarked
from support.kernel import stored_receipts
from support.repositories import (
    AGES,
    LOAD,
    PEOPLE,
    adults,
    commit,
    grown,
    snapshot,
    start_repository,
)
from support.web import web_server


@pytest.fixture(autouse=True)
def temporary(monkeypatch):
    start_repository()
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


@pytest.fixture
def gate(cli, temporary):
    def run(*flags, notebooks=("a.ipynb",), base="main"):
        before = snapshot()
        done = cli("gate", "--notebook", *notebooks, "--base", base, *flags)
        assert snapshot() == before
        assert list(temporary.iterdir()) == []
        return done

    return run


def test_a_pure_refactor_passes(gate):
    where = "%%ubunye_task where\nimport os\nat = !git log -1 --format=%H\nassert len(at[0]) == 40\nwhere = pd.DataFrame({'folder': [os.getcwd()], 'at': at[0]})\nwhere.to_csv('out/a.csv')"
    Path("out").mkdir()
    write_notebook("a.ipynb", LOAD, adults(), where)
    commit()
    tidy = "%%ubunye_task adults\nadults = people.query('age > 17').reset_index(drop=True)"
    write_notebook("a.ipynb", LOAD, tidy, where)
    git("add", "a.ipynb")
    done = gate("--strict")
    assert done.code == 0, done
    assert done.out.startswith("✓ The gate passes: 3 results compared, and none changed since"), (
        done
    )
    assert "a.ipynb: left out 1 unmarked cell. --all-cells takes them too." in done.out


def test_a_changed_filter_fails_blaming_the_code_and_says_so_in_every_form(
    gate, tmp_path, monkeypatch
):
    odd = "a|b`<i>%,\n::error::x"
    write_notebook("a.ipynb", f"{LOAD}.rename(columns={{'name': {odd!r}}})", adults())
    commit()
    write_notebook(
        "a.ipynb",
        f"{LOAD}.rename(columns={{'name': {odd!r}}})",
        f"{adults(30)}\nadults.pop({odd!r});",
    )
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    files = {
        flag: tmp_path / name
        for flag, name in {"summary": "s.md", "junit": "j.xml", "report": "r.html"}.items()
    }
    done = gate(*(f"--{flag}={path}" for flag, path in files.items()))
    assert done.code == 1
    assert "2 -> 1 row: 1 row removed" in done.out
    assert "task adults: 2 lines of code edited" in done.out

    page = MarkdownIt("commonmark").enable("table").render(files["summary"].read_text())
    assert re.findall("<td>(.*)</td>", page)[:3] == [
        "<strong>└ adults</strong>",
        r"2 -&gt; 1 row: 1 row removed; dropped column a|b`&lt;i&gt;%,\n::error::x",
        "task adults",
    ]
    assert "<code>ubunye-nb accept --notebook a.ipynb --base main -m &quot;why&quot;</code>" in page

    stop, *_, resume, first, second = done.out.splitlines()
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    at = next(
        n for n, row in enumerate(Path("a.ipynb").read_text().splitlines(), 1) if "%%ubunye" in row
    )
    assert first.startswith(f"::error file=a.ipynb,line={at},title=adults%3A data::adults: changed")
    assert r"a|b`<i>%25,\n::error::x" in second

    causes, suite = JUnitXml.fromfile(str(files["junit"]))
    assert [case.name for case in causes] == ["task adults: 2 lines of code edited"]
    assert {case.name: case.is_passed for case in suite} == {
        "adults: run": True,
        "adults: data adults": False,
        "adults: schema adults": False,
    }
    assert "The gate fails: 1 edit changed 1 of 1 result" in files["report"].read_text()
    assert not any("Ayanda" in path.read_text() for path in files.values())


def test_a_version_bump_passes_and_the_gate_works_from_a_subfolder(gate, monkeypatch):
    write_notebook("a.ipynb", LOAD, adults())
    commit()
    write_notebook("a.ipynb", LOAD, adults(30, "adults --version 0.2.0"))
    Path("docs").mkdir()
    monkeypatch.chdir("docs")
    done = gate(notebooks=["../a.ipynb"])
    assert done.code == 0, done
    assert "task adults: version 0.1.0 → 0.2.0" in done.out, done
    assert "2 -> 1 row: 1 row removed" in done.out, done


ASK = """%%ubunye_task ask
try:
    client.chat.completions.create(model="gpt-4o-mini", messages=[{{"role": "user", "content": "{}"}}])
except Exception:
    pass
out = 1"""


@pytest.fixture
def record_prompt(cli, model_server, monkeypatch):
    def record(prompt, words=None):
        write_notebook("a.ipynb", "import openai\nclient = openai.OpenAI()", ASK.format(prompt))
        if words:
            model_server.words = words
            with monkeypatch.context() as patch:
                for variable in (model_server.keys | {"UBUNYE_LLM_MODE": "record"}).items():
                    patch.setenv(*variable)
                assert cli("run", "a.ipynb").code == 0

    for variable in (model_server.addresses | {"UBUNYE_LLM_MODE": "replay"}).items():
        monkeypatch.setenv(*variable)
    record("Summarise", 100)
    commit()
    return record


def test_a_changed_prompt_fails_closed_and_a_30_percent_longer_answer_fails_a_limit_of_20(
    gate, record_prompt, model_server
):
    record_prompt("Summarise briefly")
    done = gate("--require-replay")
    assert done.code == 1
    assert model_server.connections == 1
    assert (
        "UBUNYE_LLM_MODE=record and a key, and commit model_answers/notebooks/default/ask"
        in done.out
    )

    record_prompt("Summarise", 130)
    done = gate("--require-replay", "--max-llm-cost-increase", "0.2")
    (failure,) = [row for row in done.out.splitlines() if "✗ llm" in row]
    assert done.code == 1
    assert model_server.connections == 2
    assert "(29.3%; the limit is 20%)" in failure  # the prompt costs what it did


def test_a_removed_task_fails_and_a_new_task_or_notebook_warns_also_across_a_rename(gate):
    write_notebook("a.ipynb", AGES, grown(), grown(line="gone"), grown(line="let_go"))
    commit()
    Path("a.ipynb").unlink()
    write_notebook("b.ipynb", AGES, grown())
    write_notebook("c.ipynb", AGES, grown(30, "fresh"))
    tasks = gate("--json", "--allow-removed", "let_go", notebooks=["b.ipynb", "c.ipynb"]).json[
        "tasks"
    ]
    assert {
        t["task"].rpartition("/")[2]: (t["ok"], t["findings"][-1]["status"]) for t in tasks
    } == {
        "c.ipynb": (True, "warn"),
        "adults": (True, "ok"),
        "fresh": (True, "warn"),
        "gone": (False, "fail"),
        "let_go": (True, "ok"),
    }


def test_every_run_of_a_task_is_judged_and_not_only_its_last(gate):
    write_notebook("a.ipynb", AGES, grown(18), grown(21), grown(18, "fewer"), grown(21, "fewer"))
    commit()
    write_notebook("a.ipynb", AGES, grown(30), grown(21), grown(21, "fewer"))
    tasks = gate("--json").json["tasks"]
    found = [(t["task"], f) for t in tasks for f in t["findings"] if f["status"] == "fail"]
    failed = {(task.rpartition("/")[2], finding["rule"]): finding for task, finding in found}
    assert failed.keys() == {("adults", "data"), ("fewer", "task")}
    assert "it ran 2 times and now runs 1 time" in failed["fewer", "task"]["detail"]


def test_require_replay_lets_no_call_go_live_from_a_plain_cell(gate, model_server, monkeypatch):
    for variable in (model_server.addresses | model_server.keys).items():
        monkeypatch.setenv(*variable)
    commit()
    plain = ASK.format("hi").partition("\n")[2]
    write_notebook(
        "b.ipynb", "import openai\nclient = openai.OpenAI(max_retries=0)", plain, AGES, grown()
    )
    done = gate("--require-replay", notebooks=["b.ipynb"])
    assert done.code == 2
    assert "calls a model outside a task" in done.out
    assert model_server.connections == 0


def test_a_folder_covers_its_notebooks_with_tasks_on_either_side(gate):
    write_notebook("plain.ipynb", "1 / 0")
    commit()
    Path("a.ipynb").unlink()
    done = gate(notebooks=["."])
    assert done.code == 1
    assert "task adults: removed" in done.out
    assert "--all-cells" in done.out


def test_a_base_that_fails_or_a_notebook_that_records_nothing_cannot_be_judged(gate):
    write_notebook("a.ipynb", AGES, "int(open('people.csv').readlines()[1])", grown())
    commit()
    write_notebook("a.ipynb", AGES, grown())
    write_unmarked("b.ipynb", "# nothing yet")
    done = gate(notebooks=["a.ipynb", "b.ipynb"])
    assert done.code == 2
    assert "Ayanda" not in done.out + done.err
    assert re.search(
        r"It fails at main \(\w+\).*Cell 3 .* failed: ValueError \(its message", done.out
    )
    assert "It recorded nothing" in done.out


def test_tasks_of_one_name_are_each_judged_within_their_notebook(gate):
    write_notebook("b.ipynb", AGES, grown(30))
    commit()
    write_notebook("b.ipynb", AGES, grown())
    tasks = gate("--json", notebooks=["b.ipynb", "a.ipynb"]).json["tasks"]
    assert {task["notebook"]: task["ok"] for task in tasks} == {"a.ipynb": True, "b.ipynb": False}


def test_ignored_data_is_copied_for_each_side_and_never_written_through(gate, tmp_path):
    (outside := tmp_path / "shared").mkdir()
    (outside / "people.csv").write_text(PEOPLE)
    Path(".gitignore").write_text("data/\nlinked\nvenv/\nout/\n")
    Path("data").mkdir(), Path("out").mkdir(), Path("venv").mkdir()
    Path("data/people.csv").write_text(PEOPLE)
    Path("venv/pyvenv.cfg").touch()
    Path("linked").symlink_to(outside)
    Path("tracked").symlink_to(outside)
    Path("absolute.csv").symlink_to(Path("people.csv").absolute())
    files = ["data/people.csv", "linked/people.csv", "tracked/people.csv", "absolute.csv"]
    body = (
        f"import os\nassert not os.path.exists('venv')\nfiles = {files}\n"
        "ages = [int(row.split(',')[1]) for file in files for row in list(open(file))[1:]]\n"
        "for file in (*files, 'out/x.csv'): open(file, 'w').close()"
    )
    write_notebook("a.ipynb", body, grown())
    commit()
    assert gate("--strict").code == 0
    # With no guard, only the copy stands between the notebook and the real files.
    data = ("data/people.csv", "linked/people.csv", "out")
    done = gate("--allow-external-writes", *(f"--data={path}" for path in data))
    assert done.code == 0, done
    assert (outside / "people.csv").read_text() == PEOPLE, done


def test_too_much_data_is_refused_at_once_and_data_narrows_it(gate, monkeypatch):
    Path(".gitignore").write_text("*.bin\npeople.csv\n")
    Path("huge.bin").write_bytes(bytes(2 << 20))
    commit()
    monkeypatch.setenv("UBUNYE_GATE_MAX_MB", "1")
    gate().refused("over 1 MB, most of it in huge.bin", "--data PATH")
    assert gate("--data", "people.csv").code == 0


def test_a_write_outside_is_refused_before_it_happens_unless_allowed(gate, tmp_path):
    detected, declared = tmp_path / "detected.csv", tmp_path / "declared.csv"
    write_notebook(
        "a.ipynb", LOAD, f"try: people.to_csv({str(detected)!r})\nexcept OSError: pass", adults()
    )
    commit()
    write_notebook("a.ipynb", LOAD, adults(line=f"adults --out adults={declared}"))
    done = gate()
    assert done.code == 2
    assert not detected.exists()
    assert not declared.exists()
    assert f"tried to write to {detected}," in done.out
    assert "Pass --all-cells" in done.out
    assert f"tried to write to {declared}," not in done.out  # it was diverted
    assert gate("--allow-external-writes").code == 0
    assert detected.exists()
    assert declared.exists()


def test_a_notebook_that_would_destroy_data_is_stopped_and_cannot_be_judged(
    gate, project, tmp_path
):
    (kept := tmp_path / "kept.csv").write_text(PEOPLE)
    real = str(tmp_path / "real.duckdb")
    duckdb.connect(real).execute("create table t as from range(1000)").close()
    routes = {
        "shell": f"!rm {kept}",
        "duckdb": f"try: duckdb.connect({real!r}).execute('create or replace table t as from people')\nexcept Exception: pass",
        "copy": f"duckdb.sql(\"copy (from people limit 1) to '{project}/people.csv'\")",
    }
    commit()
    for name, code in routes.items():
        start = [] if name == "shell" else ["import duckdb", LOAD]
        write_notebook(f"{name}.ipynb", *start, code, f"%%ubunye_task {name}\nn = 1")
    done = gate("--json", notebooks=[f"{name}.ipynb" for name in routes])
    errors = [task["error"] for task in done.json["tasks"]]
    assert done.code == 2
    assert [re.search("write to (.*?),", error)[1] for error in errors] == [
        str(kept),
        "the DuckDB database real",
        f"{project}/people.csv",
    ]
    assert kept.read_text() == PEOPLE
    assert duckdb.connect(real).sql("select count(*) from t").fetchall() == [(1000,)]


def test_a_webhook_is_refused_by_its_host_and_sent_once_that_is_allowed(gate):
    with web_server() as (url, requests):
        post = f"import requests\ntry: requests.post('{url}/T0/FAKE1')\nexcept Exception: pass"
        write_notebook("a.ipynb", AGES, grown(), post)
        commit()
        host, refused = url.removeprefix("http://"), gate()
        assert refused.code == 2
        assert f"pass --allow-host {host}." in refused.out
        assert "FAKE1" not in refused.out
        assert requests == []
        assert gate("--allow-host", host).code == 0
        assert requests == ["POST /T0/FAKE1"] * 2


def test_without_a_sandbox_a_shell_command_is_refused(gate, tmp_path, monkeypatch):
    monkeypatch.setattr("ubunye_nb.ci.sandbox.is_available", lambda *given: False)
    (kept := tmp_path / "kept.csv").touch()
    commit()
    write_notebook("b.ipynb", f"!rm {kept}")
    done = gate(notebooks=["b.ipynb"])
    assert done.code == 2
    assert "As it is now, it starts rm, and that was refused" in done.out
    assert kept.exists()


def test_the_base_imports_its_own_modules_from_an_editable_install_and_a_submodule(
    gate, tmp_path, monkeypatch
):
    Path("src/rules").mkdir(parents=True)
    Path("src/rules/__init__.py").write_text("from rules.old import FLOOR")
    Path("src/rules/old.py").write_text("FLOOR = 18")
    git("init", tmp_path / "vendor")
    (tmp_path / "vendor/ages.py").write_text("LEAST = 18")
    commit(folder=tmp_path / "vendor")
    git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "vendor", "vendor")
    imports = "from rules import FLOOR\nfrom vendor.ages import LEAST"
    write_notebook("a.ipynb", AGES, imports, grown("FLOOR"), grown("LEAST", "others"))
    commit()
    Path("vendor/ages.py").write_text("LEAST = 30")
    Path("src/rules/old.py").unlink()
    Path("src/rules/__init__.py").write_text("FLOOR = 30")
    # In the user's site-packages, as `pip install --user -e .` leaves it.
    site = tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(f"import site; site.addsitedir({str(site)!r})")
    (site / "rules.pth").write_text(str(Path("src").absolute()))
    monkeypatch.setenv("PYTHONPATH", str(site))
    done = gate()
    assert done.code == 1, done
    assert all(word in done.out for word in ("FLOOR", "LEAST", "2 of 2 results")), done


def test_a_base_that_would_use_the_working_tree_cannot_be_judged(gate, project):
    routes = {
        "runs rules.py": f"%run {project}/rules.py",
        "reads shell.csv": f"!cat {project}/shell.csv",
        "reads data/polars.csv": f"import polars; polars.read_csv('{project}' + '/data/p*.csv')",
        "reads pandas.csv": f"pd.read_csv('{project}' + '/pandas.csv')",
    }
    Path("rules.py").write_text("FLOOR = 18")
    files = [Path(f"{name}.csv") for name in ("shell", "data/polars", "pandas")]
    notebooks = [Path(f"{number}.ipynb") for number in range(len(routes))]
    Path("data").mkdir()
    for file in files:
        file.write_text(PEOPLE)
    for notebook, code in zip(notebooks, routes.values(), strict=True):
        write_notebook(notebook, code)
    commit()
    for file in files:
        file.write_text(PEOPLE + "Dana,50\n")
    for notebook in notebooks:  # so that only the base has them to run
        notebook.unlink()
    done = gate("--json", notebooks=notebooks)
    errors = {task["task"]: task.get("error") for task in done.json["tasks"]}
    assert done.code == 2, done
    for notebook, phrase in zip(notebooks, routes, strict=True):
        assert f"{phrase} from the working tree" in errors[notebook.name], errors


@pytest.mark.parametrize("ref", ["HEAD~1", "origin/other", "other", "id"])
def test_a_shallow_clone_gets_a_fetch_command_that_works(cli, project, tmp_path, monkeypatch, ref):
    first = commit()
    git("branch", "other")
    commit()
    git("clone", "--depth=1", project.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    words = ["gate", "--notebook", "nowhere.ipynb", "--base", first if ref == "id" else ref]
    git(*shlex.split(cli(*words).err.partition("run: git")[2]))
    cli(*words).refused("nowhere.ipynb names no notebook")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--notebook a.ipynb", "Add --base"),
        ("--timeout 5", "--timeout goes with --notebook"),
        ("a.ipynb", "a.ipynb goes with --notebook"),
        ("--notebook a.ipynb --base main --baseline x", "--baseline does not go with"),
        ("--notebook a.ipynb --base mian", "mian is not a commit here"),
        ("--notebook a.ipynb --base=--help", "--help is not a commit here"),
        ("--notebook ../a.ipynb --base main", "outside the repository"),
        ("--notebook people.csv --base main", "people.csv is not a notebook"),
        ("--notebook a.ipynb --base main --data nope", "--data nope does not exist"),
    ],
)
def test_a_mistake_is_one_line(cli, words, phrase):
    commit()
    cli("gate", *words.split()).refused(phrase)


FOREVER = "import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(600)"


def test_a_notebook_that_runs_too_long_is_stopped(gate):
    commit()
    write_notebook("b.ipynb", FOREVER)
    done = gate("--timeout", "3", notebooks=["b.ipynb"])
    assert done.code == 1, done
    assert "still running after 3 s (--timeout)" in done.out, done


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_kernel_and_no_scratch_folder(temporary, stop):
    write_notebook("a.ipynb", FOREVER)
    commit()
    before = snapshot()
    command = [sys.executable, "-m", "ubunye_nb", "gate", "--notebook", "a.ipynb", "--base", "main"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as running:
        while not (
            pids := [p.read_text() for p in temporary.glob("*/tree/*/pid") if p.stat().st_size]
        ):
            assert running.poll() is None
            time.sleep(0.1)
        os.kill(running.pid, stop)
        assert "Interrupted." in running.communicate()[1]
    assert running.returncode == 2
    # A kernel that was killed with its parent is there until init has reaped it.
    kernels = [process for process in psutil.process_iter() if process.pid == int(pids[0])]
    assert psutil.wait_procs(kernels, timeout=10)[1] == []
    assert snapshot() == before
    assert list(temporary.iterdir()) == []


def test_var_papermill_and_nbconvert_leave_the_same_receipts(cli):
    write_notebook(
        "a.ipynb", "floor = 18\ncode = '000'", LOAD, f"{adults('floor')}.assign(code=code)"
    )
    notebook = nbformat.read("a.ipynb", 4)
    notebook.cells[1].metadata.tags = ["parameters"]
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python",
        "language": "python",
    }
    nbformat.write(notebook, "a.ipynb")

    assert cli("run", "a.ipynb", "--var", "floor=30", "--var", "code=007").code == 0
    assert (
        program("papermill", "a.ipynb", "b.ipynb", "-p", "floor", "30", "-r", "code", "007").code
        == 0
    )
    assert program("jupyter-nbconvert", "--execute", "--to", "notebook", "b.ipynb").code == 0
    receipts = stored_receipts(".")
    same = [(r["code_hash"], r["parameters"], r["outputs"][0]["exact_hash"]) for r in receipts]
    assert same == [same[0]] * 3
    assert receipts[0]["outputs"][0]["row_count"] == 1
    cli("run", "a.ipynb", "--var", "floor=high").refused("has floor as int")
