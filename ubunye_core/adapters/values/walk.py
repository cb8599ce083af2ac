"""The walk over all that a value holds. It gives equal values the same digests in any process."""

from collections.abc import Collection, Iterator
from itertools import chain, repeat
from typing import Any

from ubunye_core.adapters.values.foreign import foreign_parts
from ubunye_core.adapters.values.nodes import Child, Digests, Node, close, whole_digests
from ubunye_core.adapters.values.parts import Parts, UnmeasurableError
from ubunye_core.adapters.values.runs import folded
from ubunye_core.adapters.values.scalars import (
    TOKEN_OF,
    Plain,
    Written,
    scalar_rule,
    storage_of,
    token,
)
from ubunye_core.adapters.values.texts import TextCleaner, secret_positions
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import ValueAdapter

# A scalar is a step, and a container or an object takes about as long as this many.
_NODE_STEPS, MOST_STEPS = 20, 5_000_000
_MOST_NAMES = 200
# A child's position, its value, and whether its text is a secret.
_Waiting = tuple[int, Any, bool]


class Opener(ValueAdapter):
    """An adapter whose values the walk goes into."""

    def parts(self, value: Any) -> Parts:
        """Return one level of the value. Raises UnmeasurableError."""
        raise NotImplementedError


class Walk:
    def __init__(self) -> None:
        self.holds_handle = False
        self._not_kept: str | None = None
        self._cleaner = TextCleaner()
        self._nodes: dict[tuple[int, bool], Node] = {}
        # The tokens of the attribute names that instances of a class share.
        self._names: dict[tuple[str, ...], list[Any]] = {}
        self._steps = 0

    @property
    def not_kept(self) -> str | None:
        """Return why the value must not be stored, if it must not."""
        return "it holds a secret" if self._cleaner.found_secret else self._not_kept

    def digests(self, value: object) -> Digests:
        """Return the digests of a whole value. Raises UnmeasurableError."""
        found = whole_digests(self.visit(value, False), self._nodes.values())
        # The exact hash names the snapshot, which has the real paths.
        return Digests(found.data, found.order, found.exact + self._cleaner.found_folder)

    def visit(self, value: object, is_secret: bool) -> Child:
        """Return a scalar's digests, or the node of any other value. It does not recurse."""
        top = Node(None, Parts(""), Parts(""), False, [""])
        stack = [(top, iter([(0, value, is_secret)]))]
        while True:
            parent, waiting = stack[-1]
            for position, child, hidden in waiting:
                if scalar_rule(type(child)):
                    parent.children[position] = self._scalar(child, hidden)
                elif node := self._nodes.get((id(child), hidden)):
                    parent.children[position] = node
                else:
                    parent.children[position] = node = self._open(child, hidden)
                    if not node.is_settled:
                        stack.append((node, self._fill(node)))
                        break
            else:
                if parent is top:
                    return top.children[0]
                close(stack.pop()[0])

    def plain(self, value: object, is_secret: bool) -> Plain:
        """Return a scalar in its plain form, less any secret."""
        rule: Any = scalar_rule(type(value))
        plain: Plain = rule(value)
        if isinstance(plain, str):
            return self._cleaner.clean([plain], is_secret)[0]
        if isinstance(plain, Written) and plain.kind in ("bytes", "path", "pattern", "uuid"):
            return plain._replace(text=self._cleaner.clean([plain.text], is_secret)[0])
        return plain

    def _scalar(self, value: Any, is_secret: bool) -> Child:
        text = token(plain := self.plain(value, is_secret))
        if type(value) in TOKEN_OF:
            return text
        return Digests(text, text, text + ascii(storage_of(value, plain)))

    def _open(self, value: object, is_secret: bool) -> Node:
        digests = None
        if type(value) is Parts:
            parts = value
        elif isinstance(adapter := adapter_of(value), Opener):
            parts = adapter.parts(value)
        else:
            parts, digests = foreign_parts(adapter, value)
        walked = folded(parts, lambda texts: self._cleaner.clean(texts, is_secret))
        self._steps += _NODE_STEPS + len(walked.keys) + len(walked.values)
        self._refuse_beyond(0)
        self.holds_handle |= parts.holds_handle
        self._not_kept = self._not_kept or parts.not_kept
        node = self._nodes[id(value), is_secret] = Node(value, parts, walked, is_secret, [])
        if digests:
            node.digests, node.is_settled = digests, True
        return node

    def _fill(self, node: Node) -> Iterator[_Waiting]:
        """Digest the node's plainest children all at once, and return the others."""
        parts = node.walked
        if parts.form != "attributes" or len(parts.keys) > _MOST_NAMES:
            keys = self._tokens(parts.keys, False)
        elif (keys := self._names.get(names := tuple(parts.keys), [])) == []:
            keys = self._names[names] = self._tokens(names, False)
        has_secrets = node.is_secret or bool(secret_positions(parts))
        node.children = tokens = keys + self._tokens(parts.values, has_secrets)
        if None not in tokens:
            return iter(())
        children = enumerate(held(parts, node.is_secret, has_secrets))
        waiting = [(at, *child) for at, child in children if tokens[at] is None]
        if len(waiting) * _NODE_STEPS > MOST_STEPS:
            self._refuse_beyond(len({id(v) for _, v, _ in waiting if not scalar_rule(type(v))}))
        return iter(waiting)

    def _tokens(self, values: Collection[Any], has_secrets: bool) -> list[Any]:
        """Return the token of each value of a built-in scalar type, and None for any other."""
        texts = [value for value in values if type(value) is str]
        if texts and (has_secrets or self._cleaner.clean(texts, False) is not texts):
            return [None] * len(values)
        # By `id`, since a class may be unhashable.
        return [write(v) if (write := _TOKEN_BY_ID.get(id(type(v)))) else None for v in values]

    def _refuse_beyond(self, nodes: int) -> None:
        if self._steps + nodes * _NODE_STEPS > MOST_STEPS:
            raise UnmeasurableError("it has too many parts; a table or an array has no such limit")


_TOKEN_BY_ID = {id(cls): write for cls, write in TOKEN_OF.items()}


def held(parts: Parts, is_secret: bool, has_secrets: bool = True) -> Iterator[tuple[Any, bool]]:
    """Yield the keys and then the values, each with whether its text is a secret."""
    keys = zip(parts.keys, repeat(False))
    if is_secret or not has_secrets:
        return chain(keys, zip(parts.values, repeat(is_secret)))
    secrets = secret_positions(parts)
    return chain(keys, ((value, at in secrets) for at, value in enumerate(parts.values)))
