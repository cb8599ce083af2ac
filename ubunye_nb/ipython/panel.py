"""The comm through which JupyterLab's panel asks this kernel. labextension/src/kernel.ts calls it.

It is registered and never opened, so other front ends hear nothing of it. The panel finds it with
a `comm_info_request`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any

from comm import get_comm_manager
from ipykernel.comm.comm import BaseComm
from ipykernel.kernelbase import Kernel
from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.lineage.kernel import KernelState
from ubunye_core.model.errors import UbunyeError
from ubunye_core.runtime.context import Context
from ubunye_nb.ui.documents.document import printable

if TYPE_CHECKING:
    from ubunye_nb.server.in_kernel import KernelEndpoints

COMM = "ubunye-nb"


def answering_panel(
    shell: InteractiveShell, context: Context, state: Callable[[], KernelState]
) -> AbstractContextManager[object]:
    # IPython in a terminal has no kernel, and another project's kernel has its own comms.
    is_ipykernel = isinstance(getattr(shell, "kernel", None), Kernel)
    return closing(_PanelComm(shell, context, state)) if is_ipykernel else nullcontext()


class _PanelComm(BaseComm):
    def __init__(
        self, shell: InteractiveShell, context: Context, state: Callable[[], KernelState]
    ) -> None:
        super().__init__(target_name=COMM, comm_id=COMM, primary=False)  # type: ignore[no-untyped-call]
        self._shell, self._context, self._state = shell, context, state
        get_comm_manager().register_comm(self)

    def handle_msg(self, msg: dict[str, Any]) -> None:
        """Answer. The inherited method would also run the user's `pre_execute` hooks."""
        self.send(self._answer(msg["content"]["data"]))

    def close(self, *details: Any, **named: Any) -> None:
        """Leave without a `comm_close`, which a front end logs as an error."""
        if (comms := get_comm_manager().comms).get(COMM) is self:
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
            return {"error": f"The store cannot be used ({error.strerror})."}
        except Exception as error:  # ipykernel would only log it
            return {"error": printable(f"The kernel could not answer: {error!r}")}

    @cached_property
    def _endpoints(self) -> "KernelEndpoints":
        # Imported late: only JupyterLab asks.
        from ubunye_nb.server.in_kernel import KernelEndpoints

        return KernelEndpoints(self._context, self._state)
