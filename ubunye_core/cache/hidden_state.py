"""State that no variable's hash covers: in classes and functions, and on frames."""

import ast
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from ubunye_core.cache.entries import NotCachedError
from ubunye_core.cache.sharing import follow, routes
from ubunye_core.inference import callables
from ubunye_core.inference.functions import code_of
from ubunye_core.inference.paths import path_of
from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.state import can_change
from ubunye_core.model.digests import digest
from ubunye_core.plugins.registry import adapter_of, fingerprint, is_lazy


def state_digest(code: Iterable[Any], names: Collection[str], namespace: Mapping[str, Any]) -> str:
    """Return the digest of that of these classes and functions, and of these variables' parts."""
    found = [[_digest_of(one), _digests(_fields_of_code(one))] for one in code]
    for route in routes(names, namespace).values():
        found += (
            [[route[0], _digests(extras)]] if (extras := _extras(follow(route, namespace))) else []
        )
    return digest(sorted(map(digest, found)))


def self_filling(names: Collection[str], namespace: Mapping[str, Any]) -> dict[str, int]:
    """Return how many keys each variable has in dicts that a mere lookup can add to."""
    found = dict.fromkeys(names, 0)
    for route in routes(names, namespace).values():
        if isinstance(part := follow(route, namespace), dict) and hasattr(
            type(part), "__missing__"
        ):
            found[route[0]] += len(part)
    return found


def refuse_extras(name: str, table: Any) -> None:
    """Raise NotCachedError if a snapshot would lose something that has been set on the table."""
    extras = _extras(table)
    with suppress(TypeError, ValueError):
        if extras.keys() <= set(adapter_of(table).unhashed_attributes) and extras == json.loads(
            json.dumps(extras)
        ):
            return
    raise NotCachedError(f"{name} has attributes that are not kept")


def refuse_stateful(code: CellCode, defined: Collection[str], namespace: Mapping[str, Any]) -> None:
    """Raise NotCachedError if defining a class or a function again could lose its state."""
    nodes = [node for statement in code.statements for node in ast.walk(statement)]
    stores = (n for n in nodes if isinstance(n, ast.Attribute) and not isinstance(n.ctx, ast.Load))
    paths = [path for store in stores if (path := path_of(store)[0])]
    assigned = {path.name for path in paths}
    is_by_instance = "cls" in assigned or "__class__" in code.source or "type(self)." in code.source
    for name in defined:
        value = namespace.get(name)
        if isinstance(value, type | FunctionType) and value.__module__ == namespace.get("__name__"):
            holds = any(map(can_change, _fields_of_code(value).values()))
            if holds or name in assigned or (is_by_instance and isinstance(value, type)):
                raise NotCachedError(f"it defines {name}, which keeps state. Define it above")


def _fields_of_code(code: Any) -> dict[str, Any]:
    if isinstance(code, FunctionType):
        own = {key: value for key, value in vars(code).items() if not key.startswith("__")}
        fields = own | callables.defaults_of(code) | callables.closure_of(code)
    else:
        # An enum's members are of its own class, and do not change.
        fields = {k: v for k, v in callables.written_members(code) if type(v) is not code}
    return {key: value for key, value in fields.items() if not callables.is_callable(value)}


def _extras(value: Any) -> dict[str, Any]:
    if isinstance(value, defaultdict):
        return {"default_factory": value.default_factory}
    if (adapter := adapter_of(value)).kind != "table":
        return {}
    own = getattr(value, "__dict__", {})
    found = {k: v for k, v in own.items() if k[0] != "_" and adapter_of(v).kind != "object"}
    return found | {key: v for key in adapter.unhashed_attributes if (v := getattr(value, key))}


def _digests(fields: Mapping[str, Any]) -> dict[str, str | None]:
    return {key: _digest_of(fields[key]) for key in sorted(fields)}


def _digest_of(value: Any) -> str | None:
    if isinstance(value, FunctionType):
        return code_of(value).digest
    if isinstance(value, type) or is_lazy(value):
        return str(getattr(value if isinstance(value, type) else type(value), "__qualname__", ""))
    return mark_of(value) or fingerprint(value).exact_hash
