"""The system calls that change a file, and whether one may go on."""

import os
from typing import Literal, NamedTuple

from ubunye_nb.ci.guard.bounds import Bounds
from ubunye_nb.ci.sandbox.threads import StoppedThread

WRITING_FLAGS = (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC)
_AT_SYMLINK_NOFOLLOW = 0x100


class FileCall(NamedTuple):
    # It `makes` a new name, `removes` or replaces a name, or `changes` the file behind a name.
    effect: Literal["makes", "removes", "changes"]
    # For each path, the positions of the folder that it starts from, and of its text.
    paths: list[tuple[int | None, int | None]]
    open_flags: int | None = None
    link_flags: int | None = None


def _each(names: str, call: FileCall) -> dict[str, FileCall]:
    return dict.fromkeys(names.split(), call)


FILE_CALLS = {
    "open": FileCall("changes", [(None, 0)], open_flags=1),
    "openat": FileCall("changes", [(0, 1)], open_flags=2),
    **_each(
        "creat truncate chmod chown utime utimes setxattr removexattr",
        FileCall("changes", [(None, 0)]),
    ),
    **_each("fchmod fchown fsetxattr fremovexattr", FileCall("changes", [(0, None)])),
    **_each("fchmodat futimesat", FileCall("changes", [(0, 1)])),
    **_each("fchmodat2 utimensat", FileCall("changes", [(0, 1)], link_flags=3)),
    "fchownat": FileCall("changes", [(0, 1)], link_flags=4),
    **_each("unlink rmdir lchown lsetxattr lremovexattr", FileCall("removes", [(None, 0)])),
    "unlinkat": FileCall("removes", [(0, 1)]),
    "rename": FileCall("removes", [(None, 0), (None, 1)]),
    **_each("renameat renameat2", FileCall("removes", [(0, 1), (2, 3)])),
    **_each("mkdir mknod", FileCall("makes", [(None, 0)])),
    **_each("mkdirat mknodat", FileCall("makes", [(0, 1)])),
    **_each("link symlink", FileCall("makes", [(None, 1)])),
    "linkat": FileCall("makes", [(2, 3)]),
    "symlinkat": FileCall("makes", [(1, 2)]),
}


def check_file_call(bounds: Bounds, call: FileCall, thread: StoppedThread) -> None:
    """Raise ExternalWriteError unless the call is allowed, or would fail in any case."""
    follows_link = call.effect == "changes" and not (
        call.link_flags is not None and thread.arguments[call.link_flags] & _AT_SYMLINK_NOFOLLOW
    )
    paths = [_path(thread, folder, text) for folder, text in call.paths]
    exists = os.path.lexists(paths[0])
    if (call.effect == "makes" and exists) or (call.effect == "removes" and not exists):
        return
    for path in paths:
        # A pipe or a socket has no path, and a file that is open and deleted is nobody's.
        if os.path.isabs(path) and not path.endswith(" (deleted)"):
            bounds.check(path, follows_link)
            if call.open_flags is not None:
                bounds.check_new_in_home(path)


def _path(thread: StoppedThread, folder: int | None, text: int | None) -> str:
    given = "" if text is None else thread.text(text)
    if os.path.isabs(given):
        return given
    start = os.readlink(thread.descriptor(folder))
    return os.path.join(start, given) if given else start
