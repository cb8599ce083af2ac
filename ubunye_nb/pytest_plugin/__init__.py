"""The pytest plugin. Every pytest session loads it, so it imports next to nothing."""

import os
import shutil
import tempfile
from functools import partial

import pytest

from ubunye_core.model.under_test import VARIABLE, Session


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ubunye-nb")
    group.addoption(
        "--ubunye-base",
        metavar="GITREF",
        help="Add a test that fails if the notebooks' results differ from those at this commit.",
    )
    group.addoption(
        "--ubunye-args",
        metavar="FLAGS",
        default="",
        help='More flags for `ubunye-nb gate`, as in --ubunye-args="--all-cells".',
    )


# This early, because a conftest.py may call a task as it is imported.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Give the session's tasks a temporary store. Its folder is made only if one of them runs."""
    folder = os.path.join(tempfile.gettempdir(), f"ubunye-tests-{os.urandom(16).hex()}")
    project = [str(early_config.invocation_params.dir), str(early_config.rootpath)]
    patch = pytest.MonkeyPatch()
    patch.setenv(VARIABLE, Session(folder, project, os.environ.get("UBUNYE_LINEAGE_DIR")).to_json())
    early_config.add_cleanup(patch.undo)
    early_config.add_cleanup(partial(shutil.rmtree, folder, ignore_errors=True))


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("ubunye_base") is not None:
        config.pluginmanager.import_plugin(f"{__name__}.gate")
