"""Keeps a notebook that `gate --notebook` runs from changing anything outside its scratch folder.

It guards against accidents, not against hostile code. A copy of this package starts with every
Python process of the run, in any environment, so it needs only the standard library. On Linux,
the sandbox also holds native code and other programs to the same bounds.
"""

import os
import sys
from importlib import import_module

from . import arrow, duckdb, spark, sqlite, uploads, web
from .bounds import Bounds
from .databases import patch_drivers
from .declared import patch_declared
from .diverting import answer_recorder
from .files import watch_files
from .home import watch_resolving
from .imports import Patch, by_name, redirect_imports
from .overlay import overlay_files
from .programs import watch_programs
from .settings import ROOT_VARIABLE, Settings
from .sockets import watch_sockets
from .trace import trace_reads

SITECUSTOMIZE = "from ubunye_guard import install\n\ninstall()\n"
# The patch for each module whose writes an integration cannot declare.
_WRITE_PATCHES: dict[str, Patch] = {
    "duckdb": duckdb.patch,
    "sqlite3.dbapi2": sqlite.patch,
    "pyarrow": arrow.patch_files,
    "pyarrow._fs": arrow.patch_file_systems,
    "pyarrow.fs": arrow.patch_copies,
    "pyspark.sql.session": spark.patch_sql,
    "pyspark.sql.connect.session": spark.patch_sql,
    "py4j.java_gateway": spark.patch_jvm,
    "fsspec.core": uploads.patch_fsspec,
    "boto3.s3.inject": uploads.patch_transfers,
    **web.WEB_PATCHES,
}


def install() -> None:
    os.environ.setdefault(ROOT_VARIABLE, str(os.getpid()))
    bounds = Bounds(Settings.from_environment())
    patches = [patch_declared, by_name(web.MODEL_PATCHES)]
    if bounds.settings.refuses_writes:
        patches += [by_name(_WRITE_PATCHES), patch_drivers]
        watch_sockets(bounds)
        if os.name == "posix":
            watch_resolving(bounds.settings.home)
        watch_programs(bounds)
        overlay_files(bounds)
        answer_recorder(bounds)
    redirect_imports(bounds, patches)
    watch_files(bounds)
    trace_reads(bounds)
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
