"""The process that starts a command in the sandbox, answers its system calls, and outlives it."""

import ctypes
import errno
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NoReturn

import landlock
import psutil
import pyseccomp

from ubunye_nb.ci.guard.bounds import Bounds, ExternalWriteError
from ubunye_nb.ci.guard.settings import ROOT_VARIABLE, SHARED_MEMORY, Settings
from ubunye_nb.ci.sandbox.connections import check_connection
from ubunye_nb.ci.sandbox.files import FILE_CALLS, WRITING_FLAGS, check_file_call
from ubunye_nb.ci.sandbox.threads import StoppedThread

_PR_SET_CHILD_SUBREAPER = 36
_NOTIFY_CONTINUE = 1
# The first version that lets a file be moved between two folders.
_OLDEST_LANDLOCK = 2
# Their arguments do not show what these do. They fail as missing, so programs use other calls.
_OPAQUE_CALLS = ("io_uring_setup", "openat2")


def supervise(command: list[str]) -> NoReturn:
    os.environ[ROOT_VARIABLE] = str(os.getpid())
    bounds, gate = Bounds(Settings.from_environment()), os.getppid()
    # An interrupt goes to the whole process group, and is meant for the Jupyter kernel.
    signal.signal(signal.SIGINT, lambda *ignored: None)
    signal.signal(signal.SIGTERM, lambda *ignored: sys.exit(1))
    # A process that is put in the background then stays a descendant, and is found at the end.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    # Both restrictions hold for one thread and its children, so the answering thread starts first.
    rules, loaded = pyseccomp.SyscallFilter(pyseccomp.ALLOW), threading.Event()
    names = _add_rules(rules)
    threading.Thread(target=_answer, args=(rules, names, loaded, bounds), daemon=True).start()
    _restrict_writes(bounds.settings.scratch)
    rules.load()
    loaded.set()

    child = subprocess.Popen(command)
    try:
        while child.returncode is None and os.getppid() == gate:
            # psutil waits for the exit itself, where subprocess would sleep and look again.
            with suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
                child.returncode = psutil.Process(child.pid).wait(1)
            child.poll()
    finally:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        os._exit(1 if child.returncode is None else abs(child.returncode))


def _restrict_writes(scratch: str) -> None:
    if landlock.landlock_abi_version() < _OLDEST_LANDLOCK:
        sys.exit("This kernel's Landlock is too old.")
    access = landlock.FSAccess
    reading = access.EXECUTE | access.READ_FILE | access.READ_DIR | access.IOCTL_DEV
    writing = access.all() & ~reading
    ruleset = landlock.Ruleset(writing)
    ruleset.allow(*filter(os.path.isdir, (scratch, SHARED_MEMORY)))
    ruleset.allow("/dev", "/proc", rules=writing & (access.WRITE_FILE | access.TRUNCATE))
    ruleset.apply()


def _add_rules(rules: pyseccomp.SyscallFilter) -> dict[int, str]:
    """Return the name of each system call that is stopped, by its number on this processor."""
    numbers = {
        name: number
        for name in (*FILE_CALLS, *_OPAQUE_CALLS, "connect")
        if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0
    }
    for name, number in numbers.items():
        if name in _OPAQUE_CALLS:
            rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), number)
        elif name == "connect" or (at := FILE_CALLS[name].open_flags) is None:
            rules.add_rule(pyseccomp.NOTIFY, number)
        else:
            for flag in WRITING_FLAGS:
                has_flag = pyseccomp.Arg(at, pyseccomp.MASKED_EQ, flag, flag)
                rules.add_rule(pyseccomp.NOTIFY, number, has_flag)
    return {number: name for name, number in numbers.items()}


def _answer(
    rules: pyseccomp.SyscallFilter, names: dict[int, str], loaded: threading.Event, bounds: Bounds
) -> None:
    loaded.wait()
    while True:
        # Either step fails if a signal has ended the thread's wait. It then asks again, or is gone.
        with suppress(OSError):
            call = rules.receive_notify()
            thread = StoppedThread(call.pid, call.syscall_args)
            error = _verdict(bounds, names[call.syscall], thread)
            flags = 0 if error else _NOTIFY_CONTINUE
            rules.respond_notify(pyseccomp.NotificationResponse(-error, flags, call.id, 0))


def _verdict(bounds: Bounds, name: str, thread: StoppedThread) -> int:
    """Return the error number to give the thread, or 0 to let it go on."""
    try:
        if name == "connect":
            check_connection(bounds, thread)
        else:
            check_file_call(bounds, FILE_CALLS[name], thread)
    except ExternalWriteError:
        return errno.EACCES
    except (FileNotFoundError, ProcessLookupError):
        return errno.EBADF  # the thread has ended, or named a file that it does not have open
    except Exception:  # if this thread ended, every process of the run would wait for ever
        bounds.journal.note("write", "a place that the sandbox could not see")
        return errno.EACCES
    return 0
