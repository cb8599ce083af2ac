"""The walk over all that a value holds. It gives equal values the same digests in any process."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from ubunye_core.adapters.values.foreign import foreign_parts
from ubunye_core.adapters.values.nodes import Digests, Node, combined, cyclic_digests
from ubunye_core.adapters.values.parts import Parts, UnmeasurableError
from ubunye_core.adapters.values.runs import folded
from ubunye_core.adapters.values.scalars import Plain, Written, scalar_rule, storage_of, token
from ubunye_core.adapters.values.texts import TextCleaner, is_secret_item
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import ValueAdapter

# A container or an object takes about as long as this many scalars.
_NODE_STEPS, MOST_STEPS = 10, 3_000_000
_JSON_SCALARS = (str, int, float, bool, type(None))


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
        self._texts: dict[str, Digests] = {}
        self._steps = 0

    @property
    def not_kept(self) -> str | None:
        """Return why the value must not be stored, if it must not."""
        return "it holds a secret" if self._cleaner.found_secret else self._not_kept

    def digests(self, value: object) -> Digests:
        """Return the digests of a whole value. Raises UnmeasurableError."""
        if not isinstance(root := self.visit(value, False), Node):
            found = root
        elif root.is_settled:
            found = root.digests
        else:
            found = cyclic_digests(root, [n for n in self._nodes.values() if not n.is_settled])
        # The exact hash names the snapshot, which has the real paths.
        return Digests(found.data, found.order, found.exact + self._cleaner.found_folder)

    def visit(self, value: object, is_secret: bool) -> Digests | Node:
        """Return a scalar's digests, or the node of any other value. It does not recurse."""
        found: list[Digests | Node] = []
        stack: list[tuple[Node | None, Iterator[tuple[Any, bool]]]] = []
        stack.append((None, iter([(value, is_secret)])))
        while stack:
            parent, waiting = stack[-1]
            children = parent.children if parent else found
            for child, hidden in waiting:
                if type(child) is str and not hidden and (known := self._texts.get(child)):
                    children.append(known)
                elif scalar_rule(type(child)):
                    children.append(self._scalar(child, hidden))
                elif node := self._nodes.get((id(child), hidden)):
                    children.append(node)
                else:
                    children.append(node := self._open(child, hidden))
                    if not node.is_settled:
                        stack.append((node, held(node.walked, hidden)))
                        break
            else:
                stack.pop()
                if parent:
                    _close(parent)
        return found[0]

    def plain(self, value: object, is_secret: bool) -> Plain:
        """Return a scalar in its plain form, less any secret."""
        rule: Any = scalar_rule(type(value))
        plain: Plain = rule(value)
        if isinstance(plain, str):
            return self._cleaner.clean([plain], is_secret)[0]
        if isinstance(plain, Written) and plain.kind in ("bytes", "path", "pattern", "uuid"):
            return plain._replace(text=self._cleaner.clean([plain.text], is_secret)[0])
        return plain

    def _scalar(self, value: Any, is_secret: bool) -> Digests:
        text = token(plain := self.plain(value, is_secret))
        exact = text if type(value) in _JSON_SCALARS else text + ascii(storage_of(value, plain))
        found = Digests(text, text, exact)
        if type(value) is str and not is_secret:
            self._texts[value] = found
        return found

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
        if self._steps > MOST_STEPS:
            raise UnmeasurableError("it has too many parts; a table or an array has no such limit")
        self.holds_handle |= parts.holds_handle
        self._not_kept = self._not_kept or parts.not_kept
        node = self._nodes[id(value), is_secret] = Node(value, parts, walked, is_secret)
        if digests:
            node.digests, node.is_settled = digests, True
        return node


def held(parts: Parts, hidden: bool) -> Iterator[tuple[Any, bool]]:
    """Yield the keys and then the values, each with whether its text is a secret."""
    if hidden or not parts.keys:
        return chain(zip(parts.keys, repeat(False)), zip(parts.values, repeat(hidden)))
    secrets = map(is_secret_item, parts.keys, parts.values)
    return chain(zip(parts.keys, repeat(False)), zip(parts.values, secrets, strict=True))


def _close(node: Node) -> None:
    node.children = [
        c.digests if isinstance(c, Node) and c.is_settled else c for c in node.children
    ]
    known = [c.digests if isinstance(c, Node) else c for c in node.children]
    node.digests = combined(node.walked, known)
    if Node not in map(type, node.children):
        node.children, node.is_settled = [], True
