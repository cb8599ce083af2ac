"""Who and what started a run: git, GitHub Actions and Databricks."""

import getpass
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, SubprocessError, check_output

from ubunye_core.model.redaction import redacted
from ubunye_core.store.index import stamp_of

_Found = dict[str, object]
# For each root: the stamps of git's files, and what git said when they were so.
_git_cache: dict[Path, tuple[dict[str, int | None], _Found]] = {}


def find_identity(root: Path) -> dict[str, str]:
    """Return the fields that are known. A later source overrides an earlier one."""
    sources = (_local(), _git(root), _github_actions(), _databricks())
    return {key: redacted(str(value)) for found in sources for key, value in found.items() if value}


def databricks_context(attribute: str) -> object:
    """Return an attribute of the notebook context, which Databricks loads before any cell."""
    module = sys.modules.get("dbruntime.databricks_repl_context")
    return module and getattr(module.get_context(), attribute, None)


def _local() -> _Found:
    with suppress(KeyError, OSError):  # a container's user need not have a name
        return {"platform": "local", "run_by": getpass.getuser()}
    return {"platform": "local"}


def _git(root: Path) -> _Found:
    """Return the commit and branch. git is slow, so it runs only if its files have changed."""
    if not any(os.path.exists(os.path.join(folder, ".git")) for folder in (root, *root.parents)):
        return {}
    if (cached := _git_cache.get(root)) and cached[0] == _stamps(cached[0]):
        return cached[1]
    head, _, branch = _git_rev(root, "HEAD", "--symbolic-full-name", "HEAD").partition("\n")
    names = ("HEAD", branch or "HEAD", "packed-refs", "reftable/tables.list")
    files = _git_rev(root, *(word for name in names for word in ("--git-path", name))).splitlines()
    stamps = _stamps(str(root / file) for file in files)
    branch_name = branch != "HEAD" and branch.removeprefix("refs/heads/")
    found: _Found = {"git_commit": head, "git_branch": branch_name}
    # HEAD is read once more, or a commit made before the stamps were taken would never be noticed.
    if head and files and _git_rev(root, "HEAD") == head:
        _git_cache[root] = (stamps, found)
    return found


def _git_rev(root: Path, *words: str) -> str:
    command = ["git", "-C", str(root), "rev-parse", *words]
    try:
        return os.fsdecode(check_output(command, stdin=DEVNULL, stderr=DEVNULL, timeout=5)).strip()
    except (OSError, SubprocessError):
        return ""


def _stamps(files: Iterable[str]) -> dict[str, int | None]:
    return {file: stamp_of(os.stat(file)) if os.path.exists(file) else None for file in files}


def _github_actions() -> _Found:
    env = os.environ.get
    if env("GITHUB_ACTIONS") != "true":
        return {}
    return {
        "platform": "github_actions",
        "workspace": env("GITHUB_REPOSITORY"),
        "job_id": env("GITHUB_WORKFLOW"),
        "job_run_id": env("GITHUB_RUN_ID"),
        "task_key": env("GITHUB_JOB"),
        "run_by": env("GITHUB_ACTOR"),
        "git_commit": env("GITHUB_SHA"),
        # A pull request is checked out detached, and its GITHUB_REF_NAME is "7/merge".
        "git_branch": env("GITHUB_HEAD_REF") or env("GITHUB_REF_NAME"),
    }


def _databricks() -> _Found:
    env, context = os.environ.get, databricks_context
    if not env("DATABRICKS_RUNTIME_VERSION"):
        return {}
    workspace = context("workspaceUrl") or context("browserHostName") or env("DATABRICKS_HOST")
    return {
        "platform": "databricks",
        "workspace": workspace,
        "job_id": context("jobId") or env("DATABRICKS_JOB_ID"),
        "job_run_id": context("idInJob") or env("DATABRICKS_JOB_RUN_ID"),
        "task_key": env("DATABRICKS_TASK_KEY"),
        "run_by": context("user"),
        "deploy_target": env("DATABRICKS_BUNDLE_TARGET"),
    }
