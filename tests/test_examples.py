"""The example notebooks, run as a user runs them."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import REPOSITORY
from support.commands import git, program
from support.installs import install
from support.kernel import stored_receipts
from support.repositories import commit

from ubunye_core.model.pseudonyms import pseudonym

EXAMPLES = REPOSITORY / "example_notebooks"


@pytest.mark.parametrize(
    "name",
    sorted(
        p.name
        for p in EXAMPLES.glob("*.ipynb")
        if p.stem not in ("analysis", "flights", "restart", "reviews", "spark", "time_travel")
    ),
)
def test_an_example_runs_and_a_second_run_passes_the_gate(cli, project, name):
    shutil.copytree(EXAMPLES, project, dirs_exist_ok=True)
    assert [cli("run", name).code, cli("run", name).code, cli("gate", "--strict").code] == [0, 0, 0]


def test_the_model_example_passes_a_pull_requests_gate_with_no_key(cli, project):
    shutil.copytree(EXAMPLES, project / "examples")
    git("init")
    commit()
    done = cli(
        "gate",
        "--notebook",
        "examples/reviews.ipynb",
        "--base",
        "HEAD",
        "--require-replay",
        "--verbose",
    )
    assert done.code == 0, done
    assert "3 calls (3 replayed)" in done.out, done


def test_the_analysis_needs_no_declarations_and_a_second_run_passes_the_gate(cli, project):
    shutil.copy(EXAMPLES / "analysis.ipynb", project)
    assert cli("run", "analysis.ipynb").code == 0
    # Its keys are values of the data.
    stations = [pseudonym(f'stations["{key}"]', "stations") for key in ("EWR", "JFK", "LGA")]
    assert {
        run["task_name"]: [[d["name"] for d in run[side]] for side in ("inputs", "outputs")]
        for run in stored_receipts(project)
    } == {
        "load": [["weather.csv"], ["df"]],
        "units": [["df"], ["df"]],
        "split": [["df"], stations],
        "daily": [stations, ["daily", "out/daily.csv"]],
        "windy": [["df"], ["limit", "windy", "display 1"]],
        "publish": [["days"], ["mild", "bitter"]],
    }
    assert [cli("run", "analysis.ipynb").code, cli("gate", "--strict").code] == [0, 0]


@pytest.mark.spark
def test_one_task_gives_the_same_data_on_pandas_and_on_spark(cli, project, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    shutil.copy(EXAMPLES / "spark.ipynb", project)
    ran = cli("run", "spark.ipynb")
    assert ran.code == 0, ran.err
    first, second, _ = stored_receipts(project)
    assert first["backend"] == "pandas"
    assert second["backend"] == "spark"
    runs = ["--run-id1", first["run_id"], "--run-id2", second["run_id"]]
    assert cli("lineage", "compare", *runs).out.count("same data") == 2
    assert [read["row_count"] for read in second["inputs"]] == [336_776]


def test_the_restart_example_is_cached_the_second_time_and_restores(cli, project):
    shutil.copy(EXAMPLES / "restart.ipynb", project)
    for _ in range(2):
        ran = cli("run", "restart.ipynb", "-o", "ran.ipynb")
    assert (ran.code, ran.out.count("cached")) == (0, 2), ran
    assert "not cached" not in ran.out
    shown = (project / "ran.ipynb").read_text()
    assert "The mean delay is between" in shown
    assert "((327346, 19)" in shown


def test_time_travel_finds_the_one_changed_flight(cli, project):
    shutil.copy(EXAMPLES / "time_travel.ipynb", project)
    assert cli("run", "time_travel.ipynb", "-o", "ran.ipynb").code == 0
    shown = (project / "ran.ipynb").read_text()
    assert "1 row changed (arr_delay); the largest difference is 45" in shown
    assert "time_hour + carrier + flight is unique on both sides" in shown


def test_flights_from_first_run_to_version_bump(cli):
    source = (EXAMPLES / "flights.ipynb").read_text()
    loaded = '"airlines = pd.read_csv'

    def run_and_gate(after_loading="pass", version="0.1.0"):
        edited = source.replace(loaded, f'"{after_loading}\\n", {loaded}')
        for name in ("clean", "join", "summarise"):
            edited = edited.replace(
                f"task flights/{name}", f"task flights/{name} --version {version}"
            )
        Path("flights.ipynb").write_text(edited)
        ran = cli("run", "flights.ipynb")
        assert ran.code == 0, ran.err
        return ran, cli("gate", "--verbose")

    assert "flights 336,776 → clean 327,346 rows" in run_and_gate()[0].out
    assert "and none changed." in run_and_gate()[1].out
    shuffled = run_and_gate(
        "flights = flights.sample(frac=1, random_state=7).reset_index(drop=True)"
    )[1]
    assert shuffled.code == 0
    assert "order or row labels differ" in shuffled.out

    changed = run_and_gate("flights.loc[5, 'dep_delay'] += 1")[1]
    (failure,) = [line for line in changed.out.splitlines() if "✗ fail  data  clean" in line]
    assert changed.code == 1
    assert "clean" in failure
    assert (
        "1 row changed (dep_delay); the largest difference is 1, in dep_delay; cause: input flights"
        in failure
    )
    bumped = run_and_gate("flights.loc[5, 'dep_delay'] += 2", "0.2.0")[1]
    assert bumped.code == 0
    assert "changed with the version" in bumped.out


@pytest.mark.install
def test_a_wheel_in_an_empty_environment_runs_the_quickstart_and_has_both_extensions(
    tmp_path, project
):
    programs = install(tmp_path, "wheel")
    shutil.copy(EXAMPLES / "quickstart.ipynb", project)
    ran = program(programs / "ubunye-nb", "run", "quickstart.ipynb")
    assert ran.code == 0, ran.err
    assert "ran 1 task" in ran.out, ran.err

    for words, name in ((["labextension"], "ubunye-nb"), (["server", "extension"], "ubunye_nb")):
        listed = program(
            programs / "jupyter", *words, "list", env=os.environ | {"PATH": str(programs)}
        )
        said = re.sub(r"\x1b\[\d+m", "", listed.out + listed.err)
        assert all(re.search(f"{name} .*{word}", said) for word in ("enabled", "OK")), said
