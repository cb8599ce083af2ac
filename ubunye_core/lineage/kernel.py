"""What a live kernel knows: its variables, the cells that it has run, and its notebook."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ubunye_core.lineage.executions.code import Parser
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.executions.witness import Witness
from ubunye_core.lineage.page import Page
from ubunye_core.store.namesakes import Here


@dataclass(frozen=True)
class KernelState:
    witness: Witness
    parse: Parser
    here: Callable[[], Here]
    saved_page: Callable[[], Page | None]

    @property
    def log(self) -> ExecutionLog:
        return self.witness.log

    @property
    def namespace(self) -> dict[str, Any]:
        return self.witness.namespace

    def page(self) -> Page | None:
        pages = filter(None, (self.log.page, self.saved_page()))
        return max(pages, key=lambda page: page.as_of, default=None)
