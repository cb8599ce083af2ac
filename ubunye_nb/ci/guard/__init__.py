"""Keeps a notebook that `gate --notebook` runs from changing anything outside its scratch folder.

It guards against accidents, not against hostile code. A copy of this package starts with every
Python process of the run, in any environment, so it needs only the standard library. On Linux,
the sandbox also holds native code and other programs to the same bounds.
"""

import os
import sys
from importlib import import_module

from .arrow import ARROW_PATCHES
from .bounds import Bounds
from .databases import DriverWatch
from .declared import patch_declared
from .duckdb import DUCKDB_PATCHES
from .files import watch_files
from .home import watch_resolving
from .imports import by_name, redirect_imports
from .programs import watch_programs
from .settings import ROOT_VARIABLE, Settings
from .sockets import watch_sockets
from .spark import SPARK_PATCHES
from .sqlite import SQLITE_PATCHES
from .web import MODEL_PATCHES, WEB_PATCHES

SITECUSTOMIZE = "from ubunye_guard import install\n\ninstall()\n"


def install() -> None:
    os.environ.setdefault(ROOT_VARIABLE, str(os.getpid()))
    bounds = Bounds(Settings.from_environment())
    patches = [patch_declared, by_name(MODEL_PATCHES)]
    if bounds.settings.refuses_writes:
        writes = (ARROW_PATCHES, DUCKDB_PATCHES, SQLITE_PATCHES, SPARK_PATCHES, WEB_PATCHES)
        patches += [*map(by_name, writes), DriverWatch().patch]
        watch_sockets(bounds)
        if os.path.isdir(bounds.settings.home):
            watch_resolving(bounds.settings.home)
        if not bounds.settings.is_sandboxed:
            watch_programs(bounds)
    redirect_imports(bounds, patches)
    watch_files(bounds)
    bounds.journal.note("started")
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
