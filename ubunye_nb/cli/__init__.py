"""The command line. `%ubunye` runs the same parser and the same commands."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any, NoReturn

import click

from ubunye_core import __version__
from ubunye_core.model.errors import UbunyeError, sentence
from ubunye_core.model.file_errors import file_problem
from ubunye_core.model.redaction import redacted
from ubunye_core.progress import reporting_to
from ubunye_nb.cli.options import LiveNotebook
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.terminal import ProgressLine, print_document
from ubunye_nb.ui.documents.document import Document, printable


class _Commands(click.Group):
    """A group that imports only the command that is run, as `NAME_command` of its module."""

    def __init__(self, by_module: Mapping[str, Sequence[str]], **settings: Any) -> None:
        super().__init__(**settings)
        self._modules = {name: module for module, names in by_module.items() for name in names}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # With no command, click 8.1 gives the help, and later releases an error.
        return super().parse_args(ctx, args or ["--help"])

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self._modules, *self.commands})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # A misspelt name loads every command, so that click can suggest the nearest.
        wanted = [cmd_name] if cmd_name in self.list_commands(ctx) else self._modules
        for name in set(wanted) - self.commands.keys():
            module = import_module(f"{__name__}.{self._modules[name]}")
            self.add_command(getattr(module, f"{name}_command"))
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_Commands,
    by_module={
        "run": ["run"],
        "auto": ["auto"],
        "restore": ["restore"],
        "gate": ["gate"],
        "accept": ["accept"],
        "report": ["report"],
        "views": ["show", "compare", "table", "graph", "timings"],
        "why": ["why"],
        "trend": ["trend"],
        "history": ["history", "diff"],
        "status": ["status", "refresh"],
        "housekeeping": ["verify", "gc"],
    },
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def commands() -> None:
    """Find out whether an edit changed any result of your notebooks, and why.

    To start, edit a notebook that is in git, and run: ubunye-nb gate --base HEAD
    """


@commands.group(
    cls=_Commands,
    by_module={
        "runs": ["list", "search"],
        "lineage": ["show", "trace", "compare", "export"],
        "history": ["plan", "downstream"],
    },
)
def lineage() -> None:
    """List, show, compare and export receipts, and follow a table up or down."""


def one_line(error: click.UsageError, help_command: str) -> str:
    """Return click's usage error as one line that names the next step."""
    message = redacted(" ".join(error.format_message().split()))
    return f"{sentence(message)} See `{help_command}`."


def execute(words: Sequence[str], kernel: LiveNotebook | None = None) -> Result:
    """Run one command. Bad input gives a result with exit code 2, never an exception."""
    # Importing logging for nothing would slow `lineage list`.
    if "logging" in sys.modules or "UBUNYE_DEBUG" in os.environ:
        from ubunye_core.model.logs import apply_debug_variable

        apply_debug_variable()
    program = "%ubunye" if kernel else "ubunye-nb"
    try:
        result = commands.main([*words], program, standalone_mode=False, obj=kernel)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else program
        result = _refusal(one_line(error, f"{command} --help"))
    except click.Abort:
        result = _refusal("Interrupted.")
    except UbunyeError as error:
        result = _refusal(str(error))
    except OSError as error:
        result = _refusal(file_problem(error))
    # --help and --version have printed their text, and give only an exit code.
    return replace(result, as_json="--json" in words) if isinstance(result, Result) else Result()


def _refusal(message: str) -> Result:
    # The exit code of bad input is that of a gate that could not judge.
    return Result(payload={"ok": False, "error": message}, exit_code=2, error=message)


def _print_on_github(document: Document) -> None:
    """Stop GitHub from obeying `::` and `##[` in the log, since a name or value may have them."""
    token = os.urandom(16).hex()
    print(f"::stop-commands::{token}")
    print_document(document)
    print(f"::{token}::")


def main() -> NoReturn:
    # Imports and index entries make many objects and no garbage, so collecting only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # If it is installed, nbformat's jsonschema spends seconds on a grammar that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # A cancelled CI job gets SIGTERM, and its kernels and scratch folders must still be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a pipe, as in CI and Git Bash, a legacy code page, which has no ✓.
        is_legacy = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
        sys.stdout.reconfigure(encoding="utf-8" if is_legacy else None, errors="replace")
    with reporting_to(ProgressLine().show if sys.stderr.isatty() else None):
        result = execute(sys.argv[1:])
    try:
        if result.as_json:
            print(result.json_text())
        elif result.document:
            show = print_document if result.annotations is None else _print_on_github
            show(result.document)
        for annotation in result.annotations or ():
            print(annotation, file=sys.stderr if result.as_json else sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` closed the pipe. Python would try it again at exit, and change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    errors = [result.error] if result.error and not result.as_json else []
    for message in (*result.warnings, *errors):
        print(printable(str(message)), file=sys.stderr)
    sys.exit(int(result.exit_code))
