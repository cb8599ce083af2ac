"""The comm through which JupyterLab's panel asks this kernel. labextension/src/kernel.ts calls it.

It is registered and never opened, so other front ends hear nothing of it. The panel finds it with
a `comm_info_request`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ipykernel.ipkernel import IPythonKernel
from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.lineage.kernel import KernelState
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.file_errors import file_problem
from ubunye_core.runtime.context import Context
from ubunye_nb.ui.documents.document import printable

if TYPE_CHECKING:
    from ubunye_nb.server.in_kernel import KernelEndpoints

COMM = "ubunye-nb"


def answering_panel(
    shell: InteractiveShell, context: Context, state: Callable[[], KernelState]
) -> AbstractContextManager[object]:
    # IPython in a terminal has no kernel, and another project's kernel has its own comms.
    is_ipykernel = isinstance(getattr(shell, "kernel", None), IPythonKernel)
    return closing(_PanelComm(shell, context, state)) if is_ipykernel else nullcontext()


class _PanelComm:
    """What a comm manager needs of a comm. The base class differs between ipykernel's releases."""

    comm_id = target_name = COMM

    def __init__(
        self, shell: InteractiveShell, context: Context, state: Callable[[], KernelState]
    ) -> None:
        self._shell, self._context, self._state = shell, context, state
        self._kernel: Any = shell.kernel  # type: ignore[attr-defined]
        self._kernel.comm_manager.register_comm(self)

    def handle_msg(self, msg: dict[str, Any]) -> None:
        """Answer, without running the user's `pre_execute` hooks as other comms do."""
        reply = {"comm_id": COMM, "data": self._answer(msg["content"]["data"])}
        self._kernel.session.send(self._kernel.iopub_socket, "comm_msg", reply, parent=msg)

    def handle_close(self, msg: dict[str, Any]) -> None:
        """The manager has already forgotten this comm, and nothing else is held."""

    def close(self) -> None:
        """Leave without a `comm_close`, which a front end logs as an error."""
        if (comms := self._kernel.comm_manager.comms).get(COMM) is self:
            del comms[COMM]

    def _answer(self, data: dict[str, Any]) -> dict[str, str]:
        # ipykernel lets a comm's message in while a cell waits at an `await`.
        if self._shell.displayhook.exec_result is not None:
            return {}
        try:
            return {"body": self._endpoints.answer(data["endpoint"], data["root"], data["body"])}
        except UbunyeError as error:
            return {"error": printable(str(error))}
        except OSError as error:
            return {"error": printable(file_problem(error))}
        except Exception as error:  # ipykernel would only log it
            return {"error": printable(f"The kernel could not answer: {error!r}")}

    @cached_property
    def _endpoints(self) -> "KernelEndpoints":
        # Imported late: only JupyterLab asks.
        from ubunye_nb.server.in_kernel import KernelEndpoints

        return KernelEndpoints(self._context, self._state)
