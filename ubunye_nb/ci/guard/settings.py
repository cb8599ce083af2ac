"""What the gate tells each process of a run."""

import json
import os
from typing import NamedTuple

SETTINGS_VARIABLE = "UBUNYE_GATE_GUARD"
# The id of the run's first process. Every other one descends from it.
ROOT_VARIABLE = "UBUNYE_GATE_ROOT"
SHARED_MEMORY = "/dev/shm"


class Settings(NamedTuple):
    # The user's working tree, its copy, and the folder that holds all of the run's files.
    original: str
    copy: str
    scratch: str
    # Folders of installed code. They may lie in the working tree, and are not judged.
    tools: list[str]
    refuses_writes: bool
    is_sandboxed: bool
    allowed_hosts: list[str]
    # The names in /dev/shm before the run. Only those that it adds are its own.
    shared_memory: list[str]
    # For each module, the native calls that integrations declare, as (access, owner, names,
    # is_recorded).
    native_calls: dict[str, list[tuple[str, str, str, bool]]]

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(**json.loads(os.environ[SETTINGS_VARIABLE]))

    @property
    def journal(self) -> str:
        return os.path.join(self.scratch, "journal")

    @property
    def home(self) -> str:
        return os.path.join(self.scratch, "home")

    @property
    def stand_ins(self) -> str:
        return os.path.join(self.scratch, "stand-ins")

    @property
    def permits(self) -> str:
        """Return the folder that has a file for each thread that may connect, named by its id."""
        return os.path.join(self.scratch, "permits")
