"""Environment variables and the global random state as inputs."""

import os
import random
import subprocess
import sys
import threading
import traceback
from string import Template

import numpy as np
import pytest
from numpy.random import seed as numpy_seed
from support.kernel import stored_receipts, stored_text

from ubunye_core import task
from ubunye_core.compare.comparison import compare

REGION = "environment variable REGION"
PYTHON, NUMPY = "random state (Python)", "random state (NumPy)"


@pytest.fixture(autouse=True)
def region(monkeypatch):
    monkeypatch.setenv("REGION", "eu-secret-1")
    monkeypatch.delenv("ABSENT", raising=False)


def receipt_of(body):
    with task("t") as run:
        body()
    return run.receipt


def variables(receipt):
    labels = receipt.private_digests.digests if receipt.private_digests else ()
    return [label.removeprefix("environment variable ") for label in labels]


def causes(before, after):
    return [cause.text for cause in compare(before, after).blame.causes]


@pytest.mark.parametrize(
    "read",
    [
        lambda: os.environ["REGION"],
        lambda: os.environ.get("reg".upper() + "ION"),
        lambda: os.getenv("REGION", "us"),
        lambda: "REGION" in os.environ,
        lambda: os.environ.setdefault("REGION", "us"),
        lambda: os.path.expandvars("$REGION/data"),
        lambda: Template("$REGION").substitute(os.environ),
    ],
)
def test_a_variable_that_the_code_reads_is_blamed_and_never_stored(read, monkeypatch, project):
    first, again = receipt_of(read), receipt_of(read)
    monkeypatch.setenv("REGION", "us-secret-2")
    assert variables(first) == ["REGION"]
    assert causes(first, again) == []
    assert causes(first, receipt_of(read)) == [REGION]
    assert "-secret-" not in stored_text(project / ".ubunye/lineage")


def test_so_is_one_that_was_not_set(monkeypatch):
    def read():
        return os.getenv("ABSENT")

    before = receipt_of(read)
    monkeypatch.setenv("ABSENT", "")
    assert causes(before, receipt_of(read)) == ["environment variable ABSENT"]


def test_what_a_library_reads_or_the_task_has_set_is_no_input():
    def body():
        os.path.expanduser("~")
        subprocess.run([sys.executable, "-S", "-c", ""], check=True)
        os.environ["REGION"] = "us"
        return os.environ["REGION"]

    assert variables(receipt_of(body)) == []


@pytest.mark.parametrize(
    "read", [lambda: dict(os.environ), lambda: os.environ.copy(), lambda: repr(os.environ)]
)
def test_the_whole_environment_is_untracked_and_its_names_are_not_listed(read):
    receipt = receipt_of(read)
    assert receipt.untracked["os.environ"] == "the whole environment was read"
    assert variables(receipt) == []


def test_the_environment_and_the_generators_behave_as_without_us():
    def observed():
        with pytest.raises(KeyError, match="ABSENT") as missing:
            os.environ["ABSENT"]
        with pytest.raises(TypeError, match="str expected"):
            os.environ[3]
        random.seed(4)
        np.random.seed(4)
        frames = [frame.name for frame in traceback.extract_tb(missing.tb)]
        same = (id(os.environ), type(os.environ), random.seed, np.random.seed)
        return same, frames, random.random(), np.random.rand()

    def patched():
        return dict(vars(os.environ)), np.random.RandomState.seed, list(sys.meta_path)

    before = patched()
    with task("t"):
        inside = observed()
    assert inside == observed()
    assert patched() == before


def test_overlapping_runs_each_get_their_own_reads():
    both_started, first_ended, receipts = threading.Barrier(2), threading.Event(), {}

    def work(name):
        with task(name) as run:
            both_started.wait(30)
            if name == "ABSENT":
                first_ended.wait(30)
            os.getenv(name)
        receipts[name] = run.receipt
        first_ended.set()

    threads = [threading.Thread(target=work, args=[name]) for name in ("REGION", "ABSENT")]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert {name: variables(receipts[name]) for name in receipts} == {
        "REGION": ["REGION"],
        "ABSENT": ["ABSENT"],
    }


def test_a_worker_thread_reads_for_its_task():
    def body():
        worker = threading.Thread(target=lambda: os.getenv("REGION"))
        worker.start()
        worker.join()

    assert variables(receipt_of(body)) == ["REGION"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda: None, []),
        (lambda: random.random(), [PYTHON]),
        (lambda: np.random.rand(), [NUMPY]),
        (lambda: (random.seed(1), random.random()), []),
        (lambda: (np.random.seed(1), np.random.rand()), []),
        (lambda: (numpy_seed(seed=1), np.random.rand()), []),
        (lambda: (np.random.rand(), np.random.seed(1), np.random.rand()), [NUMPY]),
        (lambda: (random.seed(1), np.random.rand()), [NUMPY]),
        (lambda: (random.Random().seed(1), random.random()), [PYTHON]),
        (lambda: (np.random.RandomState(0).rand(), np.random.default_rng().random()), []),
    ],
)
def test_the_random_state_is_an_input_if_the_task_draws_before_it_seeds(body, expected):
    assert [label for label in receipt_of(body).parameters if "random state" in label] == expected


@pytest.mark.parametrize(
    ("seed", "draw"), [(random.seed, random.random), (np.random.seed, np.random.standard_normal)]
)
def test_an_extra_draw_after_the_seed_is_blamed(seed, draw):
    def after_draws(count):
        seed(0)
        for _ in range(count):
            draw()
        return receipt_of(lambda: draw())

    assert causes(after_draws(1), after_draws(1)) == []
    # NumPy makes normal numbers in pairs, so its second draw moves no bit of the generator.
    assert causes(after_draws(1), after_draws(2)) == ["random state"]


def test_a_library_that_the_task_imports_is_watched_too(project):
    script = """
import sys
from ubunye_core import task
with task("t"):
    assert "numpy.random" not in sys.modules
    import numpy as np
    if sys.argv[1:]:
        np.random.seed(0)
    np.random.rand()
"""
    for arguments in ([], ["seeded"]):
        subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert [NUMPY in run["parameters"] for run in stored_receipts(project)] == [True, False]


@pytest.mark.parametrize(("before", "after"), [(0, 0), (1, 0), (0, 1)])
def test_what_a_library_draws_as_it_is_imported_does_not_count(
    before, after, tmp_path, monkeypatch
):
    (folder := tmp_path / "site-packages").mkdir()
    name = f"drawing_{before}{after}"
    (folder / f"{name}.py").write_text(f"import random\nrandom.random()\nimport {name}_part")
    (folder / f"{name}_part.py").touch()
    monkeypatch.syspath_prepend(folder)
    with task("t") as run:
        random.choices("ab", k=before)
        __import__(name)
        random.choices("ab", k=after)
    assert (PYTHON in run.receipt.parameters) == bool(before or after)


def test_a_cell_reads_through_the_users_own_module(kernel):
    (kernel.folder / "settings_of_test.py").write_text(
        "import os\ndef setting(name): return os.getenv(name.upper(), 'fig')"
    )
    kernel.ok("import os, settings_of_test; os.environ.pop('FRUIT', None)")
    body = "out = src[src.item == settings_of_test.setting('fruit')]"
    kernel.task(body)
    kernel.ok("os.environ['FRUIT'] = 'kiwi'")
    assert "cause: environment variable FRUIT" in kernel.task(body).card
    assert kernel.receipt["untracked"] == {}
