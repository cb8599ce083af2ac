"""Which notebook a kernel is running, as far as its front end says."""

import os
from collections.abc import Mapping
from contextlib import suppress

_NAME, _LAUNCHER = "JPY_SESSION_NAME", "JPY_PARENT_PID"


def notebook_path(namespace: Mapping[str, object]) -> str | None:
    # VS Code sets the first. ipykernel copies the second from JPY_SESSION_NAME.
    for name in ("__vsc_ipynb_file__", "__session__"):
        path = namespace.get(name)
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
