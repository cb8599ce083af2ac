"""Other programs. Without a sandbox, nothing can check one's writes, so it is not started.

With a sandbox it is started, but it would not see what a diverted write was to leave.
"""

import os
import re
import sys
from typing import Any

from .bounds import Bounds, ExternalWriteError
from .calls import is_within, nearest_caller
from .settings import SETTINGS_VARIABLE
from .stale import note_all

# For each audit event, the positions of the command and of its environment.
_STARTS = {
    "subprocess.Popen": (1, 3),
    "os.exec": (1, 2),
    "os.posix_spawn": (1, 2),
    "os.spawn": (2, 3),
    "os.system": (0, None),
    "os.startfile": (0, None),
}
# These start programs only to look at the machine or to run workers. `spark` checks Spark's JVM.
_TRUSTED = (
    *("ctypes.util", "platform", "uuid", "joblib.externals.loky", "numpy.testing"),
    *("matplotlib.font_manager", "pyspark.java_gateway", "ubunye_core.runtime.identity"),
)
_PYTHON = re.compile(r"python[\d.]*(\.exe)?")
_SHELL = re.compile(r"(?i)(sh -c|cmd\.exe /c)$")
_WINDOWS_WORD = re.compile(r'"[^"]*"|\S+')
# With one of these, Python would not load the guard.
_ISOLATING = re.compile(r"-[A-Za-z]*[EIS][A-Za-z]*")


def is_trusted_start() -> bool:
    return is_within(nearest_caller(("subprocess", "os")) or "", _TRUSTED)


def watch_programs(bounds: Bounds) -> None:
    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event not in _STARTS or is_trusted_start():
            return
        command_at, environment_at = _STARTS[event]
        command, environment = args[command_at], args[environment_at] if environment_at else None
        if os.name == "nt" and event == "subprocess.Popen":
            # Windows is given one line, in which a shell's command follows `cmd.exe /c`.
            command = [word.strip('"') for word in _WINDOWS_WORD.findall(command)]
        is_text = isinstance(command, str | bytes | os.PathLike)
        words = os.fsdecode(command).split() if is_text else list(map(os.fsdecode, command or ()))
        if words[2:] and _SHELL.search(" ".join(words[:2])):
            # The first word of a shell's command says more than the shell's name.
            name, is_guarded = os.path.basename([*words[2].split(), words[0]][0]), False
        else:
            name = os.path.basename(words[0]) if words else "a program"
            is_guarded = (
                bool(_PYTHON.fullmatch(name))
                and not (is_text or any(map(_ISOLATING.fullmatch, words[1:3])))
                and (environment is None or SETTINGS_VARIABLE in environment)
            )
        if not is_guarded and bounds.settings.is_sandboxed:
            note_all(bounds, name)
        elif not is_guarded:
            bounds.journal.note("program", name)
            raise ExternalWriteError(f"The gate cannot check {name}, and refused to start it.")

    sys.addaudithook(audit)
