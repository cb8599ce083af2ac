"""The statements with which a cell sets a library up, such as `pd.set_option(...)`."""

import ast
import re
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from ubunye_core.inference.functions import code_of
from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.reach import Reach, reach
from ubunye_core.model.digests import digest
from ubunye_core.plugins.registry import adapter_of, fingerprint

# No receipt has a view, a setting or an open transaction.
_CHANGES_A_DATABASE = re.compile(
    r"(?i)\b(create|insert|update|delete|drop|alter|attach|set|pragma|install|load|use|begin"
    r"|(un)?register|commit|rollback|close|dispose|to_view|create_\w+)\b|\bfetch(one|many)"
)
_SETTING_MAGICS = ("matplotlib", "config", "precision", "env", "set_env")


def settings_in(code: CellCode, reached: Reach, namespace: Mapping[str, Any]) -> list[str]:
    """Return a digest of each, with the values that it is given. Call it after the cell has run."""
    found = []
    for part in (
        code.each_statement if reached.configures or reached.uses_a_database or code.magics else ()
    ):
        texts = {text for call in part.assignments_and_calls for text in _first_text(call)}
        is_magic = bool(part.magics) and not texts.isdisjoint(_SETTING_MAGICS)
        if is_magic or is_setting(part, reach(part.usage, namespace), namespace):
            values = (namespace.get(name) for name in sorted(part.reads))
            found.append(digest([part.digest, list(map(_digest_of, values))]))
    return found


def is_setting(code: CellCode, reached: Reach, namespace: Mapping[str, Any]) -> bool:
    """Return whether the code may change the settings of a library, or a database connection."""
    if reached.configures or not reached.uses_a_database:
        return reached.configures
    texts = [text for name in code.reads if type(text := namespace.get(name)) is str]
    texts += [code_of(one).text or "set" for one in reached.code if isinstance(one, FunctionType)]
    return any(map(_CHANGES_A_DATABASE.search, [*map(ast.unparse, code.statements), *texts]))


def _first_text(node: object) -> list[object]:
    return [getattr(given, "value", None) for given in getattr(node, "args", ())[:1]]


def _digest_of(value: object) -> str | None:
    # A setting may be a dict or a list. It is never data, which the log does not hash.
    is_plain = adapter_of(value).kind == "value"
    return mark_of(value) or (fingerprint(value).data_hash if is_plain else None)
