"""Time a small task, loading, the commands and the panel, over 10,000 receipts, beside their peers.

scripts/setup bench && .venv/bin/python benchmarks/store.py
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from functools import partial
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from uuid import uuid4

from timing import medians, seconds

RECEIPTS = 10_000
CELL = '%%ubunye_task demo/starter/t0\nadults = people[people["age"] >= 18]'
ONE = ["-u", "demo", "-p", "starter", "-t", "t0"]
LOADING = (
    "import time; from IPython import InteractiveShell; shell = InteractiveShell.instance(); "
    "started = time.perf_counter(); shell.run_cell({!r}); print(time.perf_counter() - started)"
)


def program(name: str, *words: str) -> str:
    return subprocess.check_output([Path(sys.executable).with_name(name), *words], text=True)


def fill(tasks: int) -> None:
    """With copies of the one receipt that there is, as earlier runs of this many tasks."""
    (path,) = Path(".ubunye/lineage/demo/starter/t0").glob("*.json")
    receipt = json.loads(path.read_bytes())
    for number in range(RECEIPTS - 1):
        moment = datetime.fromisoformat(receipt["started_at"]) - timedelta(minutes=number + 1)
        task, run_id = f"t{number % tasks}", str(uuid4())
        copy = receipt | {"run_id": run_id, "task_name": task, "task_path": f"demo/starter/{task}"}
        copy |= dict.fromkeys(("started_at", "ended_at"), moment.isoformat())
        (folder := path.parent.with_name(task)).mkdir(exist_ok=True)
        (folder / f"{run_id}.json").write_text(json.dumps(copy, indent=2))


def small_task(tasks: int) -> dict[str, float]:
    """Each run changes a value, so that it has a card with a cause and a new version to keep."""
    import ubunye
    from IPython.core.interactiveshell import InteractiveShell

    program("ubunye", "init", "-d", ".", "-u", "demo", "-p", "starter", "-t", "engine")
    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext ubunye_nb\nimport pandas as pd")
    shell.run_cell("people = pd.DataFrame({'name': list('abcdefgh'), 'age': range(14, 22)})")

    def ours() -> None:
        shell.user_ns["people"].iloc[7, 1] += 1
        shell.run_cell(CELL).raise_error()

    theirs = partial(
        ubunye.run_task, "demo/starter/engine", backend="pandas", lineage=True, dt="2026-11-01"
    )
    with redirect_stdout(StringIO()):
        ours()
        fill(tasks)
        first = seconds(ours)
        return {"first": first, **medians({"peer": theirs, "ours": ours}, 31)}


def compare(job: str, times: dict[str, float]) -> None:
    peer, ours = times["peer"], times["ours"]
    print(f"| {job} | {peer * 1000:,.0f} ms | {ours * 1000:,.0f} ms | {peer / ours:.1f}x |")


def commands() -> None:
    newest = max(Path(".ubunye/lineage/demo/starter/t0").glob("*.json"), key=os.path.getmtime)
    twin = json.loads(newest.read_bytes()) | {"run_id": str(uuid4())}
    Path("twin.json").write_text(json.dumps(twin))
    jobs = {
        "gate, data changed": ["gate", *ONE, "--allow-data-change"],
        "gate, unchanged": ["gate", *ONE, "--baseline", "twin.json"],
        "lineage list": ["lineage", "list", *ONE],
        "lineage search, no match": ["lineage", "search", "--status", "error"],
        "lineage search, all match": ["lineage", "search", "--status", "success"],
    }
    for job, words in jobs.items():
        names = {"peer": "ubunye", "ours": "ubunye-nb"}
        both = {k: partial(program, name, *words, "-d", ".") for k, name in names.items()}
        compare(job, medians(both, 11 if words[0] == "gate" else 3))


def panel() -> None:
    from ubunye_nb.server.endpoints import ENDPOINTS, Request
    from ubunye_nb.server.workspace import Workspace

    peer = seconds(lambda: [json.loads(path.read_bytes()) for path in Path().rglob("*.json")])
    listing = partial(ENDPOINTS["tasks"], Workspace(Path()), Request())
    compare("the panel's first listing", {"peer": peer, "ours": seconds(listing)})
    compare("its later listings", {"peer": peer, **medians({"ours": listing}, 3)})


def loading() -> None:
    def took(code: str) -> float:
        return float(program("python", "-c", LOADING.format(code)))

    rounds = [(took("import pandas"), took("%load_ext ubunye_nb")) for _ in range(7)]
    peer, ours = (sorted(times)[3] for times in zip(*rounds, strict=True))
    compare("%load_ext", {"peer": peer, "ours": ours})


if __name__ == "__main__":
    # As after an install, a command should not have to compile its modules each time.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for tasks in (1, 100):
        print(f"\n| {RECEIPTS:,} receipts of {tasks} | Peer | Ours | |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            subprocess.run(["git", "init", "-q"], check=True)
            identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
            subprocess.run(
                ["git", *identity, "commit", "-qm", "start", "--allow-empty"], check=True
            )
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                times = pool.submit(small_task, tasks).result()
            compare("a task on 8 rows", times)
            compare("the first, with no index", times | {"ours": times["first"]})
            commands()
            panel()
            loading()
            os.chdir("/")
