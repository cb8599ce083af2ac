import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings
from support import STUBS
from support.commands import Exited
from support.kernel import PRELUDE, Kernel
from support.models import ModelServer

from ubunye_nb.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the tests of interrupts would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

for name in list(os.environ):
    if name.startswith(
        (
            "UBUNYE_",
            "XDG_CACHE_HOME",
            "GITHUB_",
            "DATABRICKS_",
            "GIT_DIR",
            "GIT_INDEX",
            "JUPYTER_",
            "OPENAI_",
            "ANTHROPIC_",
        )
    ):
        del os.environ[name]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(STUBS)]))
HOMES = ("HOME", "USERPROFILE") if os.name == "nt" else ("HOME",)


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("Windows lacks what this tests")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test runs in an empty project folder, which no store above it can claim."""
    folder = tmp_path / "project"
    folder.mkdir()
    for name in HOMES:
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["ubunye-nb", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Exited(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_kernel(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "project").mkdir()
    kernel = Kernel(home / "project", os.environ | dict.fromkeys(HOMES, str(home)))
    yield kernel
    kernel.stop()


@pytest.fixture
def kernel(shared_kernel):
    """A running kernel with the extension, a frame `src`, and an empty folder and store."""
    shared_kernel.reset()
    return shared_kernel


@pytest.fixture
def new_kernel(project):
    """Starts kernels of their own in the project folder."""
    started = []

    def start(**environment):
        started.append(Kernel(project, os.environ | environment))
        started[-1].ok(f"%load_ext ubunye_nb{PRELUDE}")
        return started[-1]

    yield start
    for kernel in started:
        kernel.stop()
