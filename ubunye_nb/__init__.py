"""`%load_ext ubunye_nb` adds the magics `%%ubunye_task` and `%ubunye`."""

from typing import TYPE_CHECKING

from ubunye_core import __version__
from ubunye_nb.api import timings_chart

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell
    from jupyter_server.serverapp import ServerApp

__all__ = ["__version__", "load_ipython_extension", "timings_chart", "unload_ipython_extension"]


# Imported late, so that the command line never loads IPython.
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
