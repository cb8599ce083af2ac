"""Routes from a name to a value, such as `parts["a"]` or `config.floor`, and the frames there."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from ubunye_core.inference.origins import is_users_module
from ubunye_core.model.redaction import redacted
from ubunye_core.plugins.registry import adapter_of, has_adapter, is_handle

# Limits on one name's contents. Past them it is hashed as a whole.
MOST_FRAMES = 100
MOST_ITEMS = 50_000
DEEPEST = 12


class Step(NamedTuple):
    key: object
    is_attribute: bool = False

    def after(self, label: str) -> str:
        if self.is_attribute:
            return f"{label}.{self.key}"
        if isinstance(self.key, str):
            return f"{label}[{json.dumps(redacted(self.key), ensure_ascii=False)}]"
        # str, because NumPy 2 writes np.int64(3) where NumPy 1 wrote 3.
        parts = self.key if isinstance(self.key, tuple) else (self.key,)
        return f"{label}[{redacted(', '.join(map(str, parts)))}]"


class Path(NamedTuple):
    name: str
    steps: tuple[Step, ...] = ()


class Found(NamedTuple):
    label: str
    value: Any
    # The steps that could not be taken without running code, such as those into a frame.
    rest: tuple[Step, ...] = ()


def path_of(node: ast.expr) -> tuple[Path | None, list[ast.expr]]:
    """Return the longest constant route that an expression starts with, and its other parts."""
    steps: list[Step] = []
    rest: list[ast.expr] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            steps.append(Step(node.attr, is_attribute=True))
        elif isinstance(node.slice, ast.Constant):
            steps.append(Step(node.slice.value))
        else:
            steps.clear()
            rest.append(node.slice)
        node = node.value
    if isinstance(node, ast.Name):
        return Path(node.id, tuple(reversed(steps))), rest[::-1]
    return None, [node, *reversed(rest)]


def attributes(value: object) -> dict[str, Any] | None:
    """Return the fields of an object of the user's own class, without running any of its code."""
    cls = type(value)
    if issubclass(cls, type) or not (cls is SimpleNamespace or is_users_module(cls.__module__)):
        return None
    slots = {
        name: slot
        for base in cls.__mro__
        for name, slot in vars(base).items()
        if type(slot).__name__ == "member_descriptor" and not name.startswith("__")
    }
    fields = dict(object.__getattribute__(value, "__dict__")) if cls.__dictoffset__ else {}
    for name, slot in slots.items():
        with suppress(AttributeError):  # a slot that is not set yet
            fields[name] = slot.__get__(value)
    return fields


def members(value: Any) -> Iterator[tuple[Step, Any]] | None:
    """Return what a dict, a list, a tuple or a user's object holds. None for anything else."""
    cls = type(value)
    if issubclass(cls, dict):
        return ((Step(key), item) for key, item in dict.items(value))
    if issubclass(cls, list | tuple):
        items = list.__iter__(value) if issubclass(cls, list) else tuple.__iter__(value)
        return ((Step(number), item) for number, item in enumerate(items))
    if not has_adapter(value) and (fields := attributes(value)) is not None:
        return ((Step(name, is_attribute=True), item) for name, item in fields.items())
    return None


def follow(label: str, value: Any, steps: tuple[Step, ...]) -> Found:
    for number, step in enumerate(steps):
        cls = type(value)
        holder: Any = None
        if step.is_attribute and issubclass(cls, ModuleType):
            holder = vars(value) if is_users_module(vars(value).get("__name__")) else None
        elif step.is_attribute and not has_adapter(value):
            holder = attributes(value)
        elif cls in (list, tuple) and type(step.key) is int and step.key < len(value):
            holder = {step.key: value[step.key]}
        elif issubclass(cls, dict):
            holder = value
        if holder is None or not dict.__contains__(holder, step.key):
            return Found(label, value, steps[number:])
        label, value = step.after(label), dict.__getitem__(holder, step.key)
    return Found(label, value)


def frames_in(label: str, value: object) -> dict[str, Any] | None:
    """Return each frame at or inside `value` by its label, or None if there are too many."""
    frames: dict[str, Any] = {}
    pending, seen, budget = [(label, value, 0)], set(), MOST_ITEMS
    for label, value, depth in pending:
        if has_adapter(value):
            frames[label if label not in frames else f"{label}#{len(frames)}"] = value
            if len(frames) > MOST_FRAMES:
                return None
        elif depth < DEEPEST and id(value) not in seen and (items := members(value)):
            seen.add(id(value))
            for step, item in islice(items, max(budget, 0)):
                budget -= 1
                if type(item) not in (str, int, float, bool, type(None)):
                    pending.append((step.after(label), item, depth + 1))
    return frames


def values_in(label: str, value: object) -> dict[str, Any]:
    """Return the value by its label, or its parts if it holds a few frames. Handles are left out.

    Each frame then has its own rows, versions and diffs. Past the limit, the whole has one digest.
    """
    if not (frames := frames_in(label, value)):
        return {} if is_handle(value) else {label: value}
    holders = {name[: found.start()] for name in frames for found in re.finditer(r"[.\[]", name)}
    others, pending = dict[str, Any](), [(label, value)]
    for name, item in pending:
        if name in holders and (items := members(item)):
            pending += islice(((step.after(name), part) for step, part in items), MOST_ITEMS)
            holders.remove(name)
        elif not (is_handle(item) or frames_in(name, item) != {}):
            others[name if name not in others else f"{name}#{len(others)}"] = item
    return frames | (others if len(others) <= MOST_FRAMES else {label: value})


def holds_figure(value: Any, depth: int = 3) -> bool:
    """Return whether it is a figure, or a container of a figure's parts, as plotting calls give."""
    if adapter_of(value).kind == "figure":
        return True
    is_objects = type(value).__name__ == "ndarray" and value.dtype.hasobject
    items = value.flat if is_objects else (item for _, item in members(value) or ())
    return depth > 0 and any(holds_figure(item, depth - 1) for item in islice(items, 8))
