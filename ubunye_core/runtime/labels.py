"""Telling which names of columns, frames and files are values of the data.

`pivot`, `get_dummies`, `.T` and a dict of groups turn cells into names, and a receipt holds no
cells. A name that the code spells out as a name is never one. Any other is one if it is found among
the cells, or if the way in which the frame was made says so.
"""

import ast
import re
import textwrap
import warnings
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.locations import MEMORY, VERSION
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import find_adapter, table_adapter
from ubunye_core.plugins.tables import TableAdapter

_RESHAPING = re.compile(r"\b(pivot(_table)?|crosstab|unstack|transpose|(get|to)_dummies)\(|\.T\b")
_SPLITTING = re.compile(r"(\bin |\b(dict|tuple|list|iter)\()[^\n]*\.group_?by\(|\.partition_by\(")
# What libraries themselves call the columns that they make.
_USUAL_WORDS = {"count", "mean", "std", "min", "max", "sum", "avg", "median", "size", "all", "x"}
_USUAL_WORDS |= {"y", "index", "level", "value", "variable", "unique", "top", "freq", "key"}
_USUAL_WORDS |= {"25", "50", "75"}
# Columns that usually list another frame's own column names, as after `melt` or `describe().T`.
_OF_NAMES = {None, "variable", "index", "feature", "features", "column", "columns", "term"}
_FLAG_PREFIXES = ("is", "has", "was", "can")
_ADDRESS = re.compile(r"[\w.+-]@[\w-]+\.[^\W\d]")
_WORD = re.compile(r"[^\W_]+")
_KEY = re.compile(r'\[("(?:[^"\\]|\\.)*"|[^\]]+)\]')
_MOST_WORDS = 12


@dataclass(frozen=True)
class _Code:
    # Texts that it uses as a key, a keyword or a file's name.
    names: frozenset[str]
    # Every word in it, in lower case.
    words: frozenset[str]
    # It pivots or transposes a frame; it takes a frame's groups one by one.
    reshapes: bool
    splits: bool


@dataclass
class _Doubt:
    """A name that may be a value, and what is known of the frame that has it."""

    # Its dataset is new in this run, and the name is in no input.
    is_new: bool
    # The frame was made in a way that turns cells into names.
    is_suspect: bool
    # A frame's key or a file's name, of which any part may be a value.
    is_composed: bool = False
    texts: list[str] = field(default_factory=list)


class Labels:
    """One run's. `note` each frame as it is measured, and ask for `from_data` at the end."""

    def __init__(self, cleared: set[str], known_among: Callable[[Iterable[str]], set[str]]) -> None:
        """`cleared` has the names that this process has searched for in vain, and gains more."""
        self._cleared, self._known_among = cleared, known_among
        self._samples: list[Any] = []
        self._inputs: list[Callable[[], Any]] = []
        self._reshaped: set[str] = set()
        self._sources: list[str] = []

    def note(self, frame: Any, dataset: Dataset) -> None:
        if not isinstance(adapter := find_adapter(frame), TableAdapter):
            return
        if names := {column.name for column in dataset.columns or ()} - self._cleared:
            self._reshaped |= adapter.pivoted_columns(frame, names)
        if dataset.direction == "input" and not adapter.is_lazy:
            # A copy, because the body may change the frame or let go of it.
            self._samples.append(adapter.sample(frame))
            self._inputs.append(weakref.ref(frame))

    def from_data(
        self, datasets: Iterable[Dataset], sources: Iterable[str], nearby: Iterable[Any]
    ) -> set[str]:
        """Return the names and locations to conceal. `nearby` are the frames that the code has."""
        self._sources, datasets = list(sources), list(datasets)
        doubts = {n: d for n, d in self._doubts(datasets) if n not in self._code.names}
        found = self._known_among(doubts) | set(filter(_ADDRESS.search, doubts))
        doubts = {n: d for n, d in doubts.items() if n not in found and n not in self._cleared}
        if not doubts:
            return found
        headers = {c.name for d in datasets if d.direction == "input" for c in d.columns or ()}
        ordinary = (name for name in headers - found if not doubts.get(name, _PLAIN).is_suspect)
        header_words = {word for name in ordinary for word in _words(name)}
        local = [frame for frame in nearby if isinstance(find_adapter(frame), TableAdapter)]
        found |= self._in_cells(doubts, local, header_words)
        # If one new name is a value, then so are the others, whichever rows were searched.
        has_made_some = any(doubts[name].is_new for name in found if name in doubts)
        known = self._code.words | _USUAL_WORDS | header_words
        for name, doubt in doubts.items():
            is_suspect = doubt.is_suspect or (has_made_some and doubt.is_new)
            if is_suspect and not all(set(_words(text)) <= known for text in doubt.texts):
                found.add(name)
        self._cleared |= doubts.keys() - found
        return found

    @cached_property
    def _code(self) -> _Code:
        parts = list(map(_read_code, self._sources))
        return _Code(
            frozenset().union(*(part.names for part in parts)),
            frozenset().union(*(part.words for part in parts)),
            any(part.reshapes for part in parts),
            any(part.splits for part in parts),
        )

    def _doubts(self, datasets: list[Dataset]) -> Iterator[tuple[str, _Doubt]]:
        read = {c.name for d in datasets if d.direction == "input" for c in d.columns or ()}
        for dataset in datasets:
            dummies = _dummies(dataset)
            for column in dataset.columns or ():
                name, is_new = column.name, column.name not in read
                is_suspect = (
                    name in self._reshaped or name in dummies or (is_new and self._code.reshapes)
                )
                # Numbers from 0 are positions.
                if not (
                    name.isdigit()
                    and int(name) < len(dataset.columns or ())
                    and name not in self._reshaped
                ):
                    yield name, _Doubt(is_new, is_suspect, texts=[name])
            yield from self._own_names(dataset)

    def _own_names(self, dataset: Dataset) -> Iterator[tuple[str, _Doubt]]:
        """The name of a frame in a dict has its keys, and that of a file has its path."""
        name, is_new = dataset.name, dataset.direction == "output"
        if name in self._code.words or dataset.format == VERSION:
            return
        is_keyed = dataset.location == MEMORY and "[" in name
        parts = _keys(name) if is_keyed else name.split("/")
        if parts := [part for part in parts if part not in self._code.names]:
            # A key that is not text cannot be looked for.
            is_suspect = (is_new and self._code.splits) or (is_keyed and '["' not in name)
            yield name, _Doubt(is_new, is_suspect, is_keyed or dataset.location != MEMORY, parts)

    def _in_cells(
        self, doubts: dict[str, _Doubt], nearby: list[Any], header_words: set[str]
    ) -> set[str]:
        """Samples are searched first, and a whole frame only where its sample has a match."""
        owners = defaultdict(set)
        for name, doubt in doubts.items():
            for part in (part for text in doubt.texts for part in _parts(text)):
                # `order_date_x` comes from a column of an input, whatever some cell says.
                is_derived = doubt.is_new and not doubt.is_composed and part.lower() in header_words
                if part in doubt.texts or not is_derived:
                    owners[part].add(name)

        def matches(frame: Any, is_input: bool) -> set[str]:
            return {
                name
                for column, texts in (
                    () if frame is None else table_adapter(frame).find_texts(frame, set(owners))
                )
                for text in texts
                for name in owners[text]
                if _is_from(name, doubts[name], column, text, is_input)
            }

        found = set[str]().union(*(matches(copy, True) for copy in self._samples))
        if any(doubt.is_new for doubt in doubts.values()):
            found = found.union(*(matches(frame(), True) for frame in self._inputs))
        for frame in {id(frame): frame for frame in nearby}.values():
            found |= matches(table_adapter(frame).sample(frame), False) and matches(frame, False)
        return found


_PLAIN = _Doubt(False, False)


def _is_from(name: str, doubt: _Doubt, column: str | None, text: str, is_input: bool) -> bool:
    """Whether this text, found in that column, is where the name came from."""
    if column in _OF_NAMES and not (is_input and doubt.is_new):
        return False
    if text in doubt.texts or doubt.is_composed or (is_input and doubt.is_new and len(text) > 1):
        return True
    # An ordinary header such as `order_date` may well contain some cell's word.
    return column is not None and column in name.replace(text, "")


def _dummies(dataset: Dataset) -> set[str]:
    """Return the columns of flags that share a prefix, as `get_dummies` leaves them."""
    flags = [c.name for c in dataset.columns or () if c.type in ("bool", "uint8")]
    if len(flags) == len(dataset.columns or ()) > 1:
        return {name for name in flags if name.partition("_")[0] not in _FLAG_PREFIXES}
    prefixes = Counter(name.partition("_")[0] for name in flags if "_" in name)
    shared = {prefix for prefix, count in prefixes.items() if count > 1} - set(_FLAG_PREFIXES)
    return {name for name in flags if name.partition("_")[0] in shared}


def _keys(label: str) -> list[str]:
    """Return the keys in a label such as `parts["a"][2013]`. A small number is a position."""
    keys = (key for key in _KEY.findall(label) if not (key.isdigit() and int(key) < MOST_FRAMES))
    return [key.removeprefix('"').removesuffix('"') for key in keys]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _parts(text: str) -> set[str]:
    """Return the text, and each run of words in it, alone or as far as one of its ends."""
    spans = [word.span() for word in _WORD.finditer(text)][:_MOST_WORDS]
    starts, ends = [0, *(a for a, _ in spans)], [*(b for _, b in spans), len(text)]
    return {text[start:end] for start in starts for end in ends if start < end}


@lru_cache(maxsize=256)
def _read_code(source: str) -> _Code:
    names: set[object] = set()
    with suppress(SyntaxError, ValueError, RecursionError):
        # A line with a magic or a shell command is no Python.
        python = re.sub(r"(?m)^(\s*)[%!]\S.*", r"\1pass", textwrap.dedent(source))
        for node in ast.walk(_parsed(python)):
            names.update(_names_in(node))
    texts = {name for name in names if isinstance(name, str)}
    return _Code(
        frozenset(texts | {part for text in texts for part in text.split("/")}),
        frozenset([*_words(source), *re.findall(r"\w+", source)]),
        bool(_RESHAPING.search(source)),
        bool(_SPLITTING.search(source)),
    )


def _parsed(python: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python has warned about this code once already
        return ast.parse(python)


def _names_in(node: ast.AST) -> Iterable[object]:
    match node:
        case ast.Subscript(slice=ast.Constant(value)):
            return [value]
        case ast.Subscript(slice=ast.List(parts) | ast.Tuple(parts)) | ast.Dict(keys=parts):
            return [part.value for part in parts if isinstance(part, ast.Constant)]
        case ast.keyword(arg=name) | ast.Attribute(attr=name):
            return [name]
        case ast.Constant(str(text)) if re.search(r"/|\.\w{2,8}$", text) and "@" not in text:
            return [text]
    return []
