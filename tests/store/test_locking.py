import errno
import fcntl
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.commands import program, receipt_file, record

from ubunye_core.store import Store, locking
from ubunye_core.store.locking import locked

HOLD = (
    "import os, sys; from ubunye_core.store.locking import locked\n"
    "with locked('.'):\n"
    "    {}\n"
    "print(flush=True); sys.stdin.read()"
)


def is_locked(path):
    handle = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(handle)
    return False


@contextmanager
def running(script):
    """Run a script until it has printed a line, and end it after the block."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        assert process.stdout.readline()
        yield process


def test_a_killed_process_releases_the_lock():
    with running(HOLD.format("print(flush=True); input()")) as holder:
        assert is_locked(".")
        holder.kill()
        holder.wait()
        assert not is_locked(".")


def test_a_child_that_was_forked_meanwhile_does_not_keep_the_lock():
    with running(HOLD.format("os.fork() or (sys.stdin.read(), os._exit(0))")):
        assert not is_locked(".")


def test_stores_that_share_receipts_share_the_lock_and_it_adds_no_file(project, tmp_path):
    receipt = record()
    before = set(project.rglob("*"))
    first, second = Store(), Store(tmp_path / "other", str(project / ".ubunye/lineage"))

    def take():
        with second.receipts.lock(receipt.task):
            pass

    with first.receipts.lock(receipt.task):
        (waiting := threading.Thread(target=take)).start()
        waiting.join(0.2)
        assert waiting.is_alive()
        assert is_locked(receipt_file(receipt).parent)
        assert set(project.rglob("*")) == before
    waiting.join(10)
    assert not waiting.is_alive()


@pytest.mark.parametrize("as_windows", [False, True])
@pytest.mark.parametrize("folder", ["s3://bucket/receipts", "missing"])
def test_what_is_no_local_folder_goes_without_a_lock(project, monkeypatch, folder, as_windows):
    monkeypatch.setattr(locking, "_IS_WINDOWS", as_windows)
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    with locked(folder):
        assert list(project.iterdir()) == []


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EACCES])
def test_a_run_is_saved_where_the_file_system_refuses_locks(monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locking, "_TIMEOUT_SECONDS", 0.05)
    receipt = record()
    assert Store().receipts.history(receipt.task).latest().status == "success"


def test_windows_locks_one_temporary_file_for_every_path_to_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "_IS_WINDOWS", True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for folder in (".", Path.cwd(), "../project"):
        with locked(folder):
            (stand_in,) = tmp_path.glob("*.lock")
            assert is_locked(stand_in)
        assert not is_locked(stand_in)
    assert os.listdir() == []


def test_reading_a_store_does_not_import_filelock():
    record()
    script = (
        "import sys; from ubunye_nb.cli import execute\n"
        "assert execute(['lineage', 'list']).exit_code == 0; print('filelock' in sys.modules)"
    )
    assert program(sys.executable, "-c", script).out == "False\n"
