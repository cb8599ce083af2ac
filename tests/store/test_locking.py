import errno
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager

import pytest
from support.commands import receipt_file, record

from ubunye_core.store import Store, locking
from ubunye_core.store.locking import locked

HOLD = (
    "import os, sys; from ubunye_core.store.locking import locked\n"
    "with locked('.'):\n"
    "    {}\n"
    "print(flush=True); sys.stdin.read()"
)


def is_locked(folder):
    handle = locking._open(folder)
    try:
        locking._set_lock(handle, True)
        locking._set_lock(handle, False)
    except (BlockingIOError, PermissionError):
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


@pytest.mark.posix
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


@pytest.mark.parametrize("folder", ["s3://bucket/receipts", "missing"])
def test_what_is_no_local_folder_goes_without_a_lock(project, monkeypatch, folder):
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    with locked(folder):
        assert list(project.iterdir()) == []


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EACCES])
def test_a_run_is_saved_where_the_file_system_refuses_locks(monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(locking, "_set_lock", refuse)
    monkeypatch.setattr(locking, "_TIMEOUT_SECONDS", 0.05)
    receipt = record()
    assert Store().receipts.history(receipt.task).latest().status == "success"


def test_every_path_to_a_folder_takes_the_same_lock(project):
    for folder in (".", project, "../project"):
        with locked(folder):
            assert is_locked(project)
        assert not is_locked(project)
    assert os.listdir() == []
