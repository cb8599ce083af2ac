"""The extension that a runner has its kernel load, so that a notebook needs no `%load_ext`."""

import sys

from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.runtime.context import pin_context
from ubunye_core.runtime.seeding import seed_generators
from ubunye_nb.ipython.extension import load


def load_ipython_extension(shell: InteractiveShell) -> None:
    context = pin_context(None)
    if handover := context.handover:
        context.notebook = handover.notebook
    load(shell, is_for_good=True)
    if not handover:
        return
    if handover.script:
        shell.user_ns["__file__"], sys.argv = handover.script, [handover.script]
        # The kernel's own would let the script go on after `exit(1)`.
        shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
    if handover.is_seeded:
        seed_generators()
