"""Who and what started a run: git, GitHub Actions and Databricks."""

import getpass
import os
import subprocess
import sys
from pathlib import Path

from ubunye_core.redaction import redacted

_Found = dict[str, object]


def find_identity(root: Path) -> dict[str, str]:
    """A field that is not found is left out. A later source overrides an earlier one."""
    sources = (_local(), _git(root), _github_actions(), _databricks())
    return {key: redacted(str(value)) for found in sources for key, value in found.items() if value}


def databricks_context(attribute: str) -> object:
    """An attribute of the notebook context, which the Databricks runtime loads before any cell."""
    module = sys.modules.get("dbruntime.databricks_repl_context")
    return module and getattr(module.get_context(), attribute, None)


def _local() -> _Found:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user need not have a name
        user = None
    return {"platform": "local", "run_by": user}


def _git(root: Path) -> _Found:
    command = ["git", "-C", str(root), "rev-parse", "HEAD", "--abbrev-ref", "HEAD"]
    try:
        answer = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=5
        )
    except (OSError, subprocess.SubprocessError):
        return {}
    commit, _, branch = answer.stdout.decode(errors="replace").strip().partition("\n")
    return {"git_commit": commit, "git_branch": branch != "HEAD" and branch}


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
    return {
        "platform": "databricks",
        "workspace": context("workspaceUrl")
        or context("browserHostName")
        or env("DATABRICKS_HOST"),
        "job_id": context("jobId") or env("DATABRICKS_JOB_ID"),
        "job_run_id": context("idInJob") or env("DATABRICKS_JOB_RUN_ID"),
        "task_key": env("DATABRICKS_TASK_KEY"),
        "run_by": context("user"),
        "deploy_target": env("DATABRICKS_BUNDLE_TARGET"),
    }
