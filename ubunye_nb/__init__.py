"""`%load_ext ubunye_nb` adds the magics `%%ubunye_task` and `%ubunye`."""

from typing import TYPE_CHECKING

from ubunye_core import __version__

if TYPE_CHECKING:
    import altair as alt
    from IPython.core.interactiveshell import InteractiveShell
    from jupyter_server.serverapp import ServerApp

__all__ = ["__version__", "load_ipython_extension", "timings_chart", "unload_ipython_extension"]


# Every command imports this module, so each function imports what it needs.
def timings_chart(task: str | None = None, run_id: str = "latest") -> "alt.VConcatChart":
    """The Altair chart of `%ubunye timings`, to change or to save. Raises UbunyeError.

    Its `vconcat` has those that apply of the waterfall, the durations and the row counts.
    To save it as PNG, SVG or PDF, Altair needs `pip install vl-convert-python`.

        timings_chart("adults").save("timings.html")
    """
    from ubunye_core.model.names import TaskPattern
    from ubunye_core.runtime.context import current_context
    from ubunye_core.store.selection import Selector
    from ubunye_nb.ui.charts import timings

    context = current_context()
    selector = Selector(context.store, TaskPattern.qualified(task), context.runs, context.notebook)
    run = selector.run(run_id)
    return timings.timings_chart(run, context.store.history_of(run))


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from ubunye_nb.ipython.extension import load

    load(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    from ubunye_nb.ipython.extension import unload

    unload(shell)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: "ServerApp") -> None:
    from ubunye_nb.server.handlers import add_endpoints

    add_endpoints(server)
