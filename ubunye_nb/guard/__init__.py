"""Keeps a notebook that `gate --notebook` runs inside its scratch folder.

It guards against accidents, and is no sandbox for hostile code. A copy of this package starts with
every Python process of the run, in any environment, so it imports only the standard library.
"""

import os
import sys
from importlib import import_module

from .bounds import SETTINGS_VARIABLE, Bounds
from .files import watch_files
from .imports import redirect_imports
from .reads import READ_PATCHES
from .writes import WRITE_PATCHES

SITECUSTOMIZE = "from ubunye_guard import install\n\ninstall()\n"


def install() -> None:
    bounds = Bounds(os.environ[SETTINGS_VARIABLE])
    redirect_imports(
        bounds, [READ_PATCHES, WRITE_PATCHES] if bounds.refuses_writes else [READ_PATCHES]
    )
    watch_files(bounds)
    bounds.note("started", "")
    _run_the_hidden_sitecustomize()


def _run_the_hidden_sitecustomize() -> None:
    here, ours = os.path.dirname(os.path.dirname(__file__)), sys.modules.pop("sitecustomize")
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        import_module("sitecustomize")
    except ModuleNotFoundError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", ours)
