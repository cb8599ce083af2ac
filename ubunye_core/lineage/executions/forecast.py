"""What a cell may write when it next runs, for one that is new, edited or has failed."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.reach import reach
from ubunye_core.lineage.executions.state import can_change, may_change_unseen
from ubunye_core.lineage.executions.texts import called, handed_texts
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, RANDOM_STATE
from ubunye_core.runtime.file_watcher import absolute

_WRITES_A_FILE = re.compile(r"(to|write|sink)_\w+|save\w*|dump|remove|unlink")


def may_write(code: CellCode, namespace: Mapping[str, Any], known: Collection[str]) -> set[str]:
    """`known` has the names in the log. Other files and ambient inputs have no reader to warn."""
    reached = reach(code.usage, namespace)
    # `os.environ[k] = v` changes no variable that a cell reads.
    modules = {name for name in code.changes if type(namespace.get(name)).__name__ == "module"}
    found = (code.writes - modules) | reached.changed
    is_handed_on = reached.calls_own_code or bool(reached.outside)
    for name in (code.reads | reached.names) & namespace.keys():
        value, methods = namespace[name], code.methods.get(name, ())
        is_exposed = reached.changes_arguments or may_change_unseen(value, methods, is_handed_on)
        found |= {name} if is_exposed and can_change(value) else set()

    nodes = [n for n in code.assignments_and_calls if isinstance(n, ast.Assign) or _writes(n)]
    found.update(
        path for path in map(absolute, handed_texts(nodes, namespace)) if path and path in known
    )
    for name in known:
        is_drawn_from = name.startswith(f"{RANDOM_STATE} ") and "random" in code.source
        variable = name.removeprefix(ENVIRONMENT_VARIABLE)
        is_set = variable != name and bool(modules) and variable in code.source
        found |= {name} if is_drawn_from or is_set else set()
    return found


def _writes(call: ast.Call) -> bool:
    modes = (a.value for a in call.args[1:] if isinstance(a, ast.Constant))
    is_opened = called(call) == "open" and any(str(mode)[:1] in "wax" for mode in modes)
    return is_opened or bool(_WRITES_A_FILE.fullmatch(called(call)))
