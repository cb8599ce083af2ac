"""The Action's two steps. Inputs come from the environment, and no shell ever reads them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ubunye_core.model.policy import Policy

CHECKOUT = Path(__file__).resolve().parents[3]


class StepError(Exception):
    pass


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def words(name: str) -> list[str]:
    try:
        return shlex.split(given(name))
    except ValueError:
        raise StepError(f"The input {name} has a quote that is not closed.") from None


def _is_on(name: str) -> bool:
    if (word := given(name).lower()) not in ("true", "false", ""):
        raise StepError(f"The input {name} is true or false.")
    return word == "true"


def install() -> int:
    backend = given("backend")
    if backend not in ("pandas", "spark"):
        raise StepError("The input backend is pandas or spark.")
    wanted = [
        given("engine") or f"{CHECKOUT}[llm]",
        *["pyspark[connect]>=4"] * (backend == "spark"),
    ]
    pip = [sys.executable, "-m", "pip", "install", "--quiet"]
    return subprocess.call([*pip, *wanted, *words("extra-packages")])


def gate() -> int:
    code = 2
    try:
        policy, job_summary = _policy(), Path(os.environ["GITHUB_STEP_SUMMARY"])
        flags = [f"--notebook={name}" for name in words("notebooks")]
        flags += ["--all-cells"] * _is_on("all-cells")
        narrowing = ("usecase-dir", "usecase", "package", "task")
        flags += [f"--{name}={given(name)}" for name in narrowing if given(name)]
        summary = policy.summary or job_summary
        flags += [f"--base={_base(policy.base)}", f"--summary={summary}"]
        earlier = _content(summary)
        # -m would put the repository first on the path, where a numpy.py could stand in for numpy.
        main = "import sys; sys.path.pop(0); from ubunye_nb.cli import main; main()"
        code = subprocess.call([sys.executable, "-c", main, "gate", *flags, *words("gate-args")])
        if summary != job_summary:
            job_summary.write_bytes(_content(summary).removeprefix(earlier))
    finally:
        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
            outputs.write(f"passed={str(code == 0).lower()}\n")
    return code


def _policy() -> "Policy":
    """Return the repository's policy, whose keys come before this Action's defaults."""
    # Imported late, because the install step runs without the package.
    from ubunye_core.model.errors import UbunyeError
    from ubunye_core.model.policy import Policy, load_policy

    try:
        return load_policy(Path(given("usecase-dir")).resolve())
    except UbunyeError:
        return Policy()  # the gate reports it, in the job's summary too


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _base(key: str | None) -> str:
    """Return the base as a ref that this clone has, and fetch it if the checkout lacks it."""
    ref = given("baseline-ref") or key or _event_base()
    if _git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"):
        return ref
    name, _, steps = ref.partition("~")
    depth = [f"--depth={int(steps) + 1 if steps.isdigit() else 2}"]
    depth = depth if _git("rev-parse", "--is-shallow-repository") == "true" else []
    wanted = _git("rev-parse", "HEAD") if name == "HEAD" else name.removeprefix("origin/")
    if _git("fetch", "--no-tags", *depth, "--end-of-options", "origin", wanted or name) is None:
        raise StepError(
            "The base could not be fetched. Check baseline-ref, or give actions/checkout "
            "fetch-depth: 0."
        )
    return _git("rev-parse", f"FETCH_HEAD{ref.removeprefix(name)}") or ref


def _event_base() -> str:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if pull := event.get("pull_request"):
        header = (_git("cat-file", "commit", "HEAD") or "").partition("\n\n")[0].splitlines()
        parents = [row.split()[1] for row in header if row.startswith("parent ")]
        # GitHub checks out a merge into the base as it is now, which the event may be behind.
        return parents[0] if parents[1:] == [pull["head"]["sha"]] else str(pull["base"]["sha"])
    before = event.get("merge_group", {}).get("base_sha") or event.get("before", "")
    if not before.strip("0"):
        raise StepError("This event has no base to compare with. Set the input baseline-ref.")
    return str(before)


def _git(*arguments: str) -> str | None:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    return None if done.returncode else done.stdout.strip()


if __name__ == "__main__":
    try:
        sys.exit({"install": install, "gate": gate}[sys.argv[1]]())
    except StepError as error:
        print(f"::error::{error}")
        sys.exit(2)
