"""Which notebook a kernel is running, as far as its front end says."""

import os
from contextlib import suppress

from IPython.core.interactiveshell import InteractiveShell

_NAME, _LAUNCHER = "JPY_SESSION_NAME", "JPY_PARENT_PID"


def notebook_path(shell: InteractiveShell) -> str | None:
    # VS Code sets the first. ipykernel copies the second from JPY_SESSION_NAME, but not in 6.17.
    defaults = {"__session__": os.environ.get(_NAME)} if hasattr(shell, "kernel") else {}
    for name in ("__vsc_ipynb_file__", "__session__"):
        path = shell.user_ns.get(name, defaults.get(name))
        if isinstance(path, str) and path.endswith(".ipynb") and os.path.isfile(path):
            return None if name == "__session__" and _is_inherited(path) else path
    return None


def _is_inherited(session: str) -> bool:
    """Return whether the name was meant for a kernel that started this one, say with papermill."""
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents():
            environment = parent.environ()
            if environment.get(_NAME) != session:
                return False
            # A wrapper of this kernel, such as `uv run`, has the same launcher too.
            if environment.get(_LAUNCHER) != os.environ.get(_LAUNCHER):
                return True
    return False
