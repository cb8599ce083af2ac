"""A Linux sandbox that holds a command, and all that it starts, to the guard's bounds.

Landlock refuses writes outside the scratch folder, and tells nobody. So a seccomp filter also
shows each such system call to a supervisor, which notes it for the gate. The supervisor refuses
what Landlock does not cover: changes to a file's mode, owner or times, and connections.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from ubunye_nb.ci.sandbox.supervisor import supervise; supervise(sys.argv[2:])"
)


def launcher() -> list[str]:
    """Return the arguments to put before a command, whose environment needs guard settings."""
    # Isolated, so that the supervisor loads neither the guard nor a module of the notebook's.
    path = [str(Path(__file__).parents[3]), *filter(os.path.isabs, sys.path)]
    return [sys.executable, "-I", "-B", "-c", _START, json.dumps(path)]


def is_available(environment: Mapping[str, str], folder: Path) -> bool:
    """Test the sandbox by making a file in `folder`: a container or old Linux may lack a part."""
    if sys.platform != "linux":
        return False
    probe = folder / "probe"
    command = [*launcher(), sys.executable, "-I", "-S", "-c", f"open({str(probe)!r}, 'w')"]
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    works = probe.exists()
    probe.unlink(missing_ok=True)
    return works
