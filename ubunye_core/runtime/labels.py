"""Finding which names of columns, frames and files are values of the data.

`pivot`, `get_dummies`, `.T` and a dict of groups turn cells into names, and a receipt holds no
cells. A name that is written in the code is safe. Any other counts as data if it is found in a
cell, or if the frame was made in such a way.
"""

import ast
import re
import textwrap
import warnings
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ubunye_core.inference.paths import MOST_FRAMES
from ubunye_core.model.locations import DISPLAY, MEMORY, VERSION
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
_Candidates = Iterator[tuple[str, "_Candidate"]]


class _Candidate(NamedTuple):
    """A name that may be a value of the data."""

    # The parts of it to search for.
    texts: list[str]
    # This run made the name: no input has it.
    is_new: bool
    # Its frame was made in a way that turns cells into names.
    is_suspect: bool
    # It is a frame's key or a file's name, of which any part may be a value.
    is_composed: bool = False


class DataLabels:
    """Call `add` for each frame of a run as it is hashed, and `find` at the end."""

    def __init__(self, cleared: set[str], known_among: Callable[[Iterable[str]], set[str]]) -> None:
        """`cleared` has the names that are known not to be data. This adds to it."""
        self._cleared, self._known_among = cleared, known_among
        self._samples: list[Any] = []
        self._inputs: list[Callable[[], Any]] = []
        self._pivoted: set[str] = set()

    def add(self, frame: Any, dataset: Dataset) -> None:
        if not isinstance(adapter := find_adapter(frame), TableAdapter):
            return
        if names := {column.name for column in dataset.columns or ()} - self._cleared:
            self._pivoted |= adapter.pivoted_columns(frame, names)
        if dataset.direction == "input" and not adapter.is_lazy:
            # A copy, because the body may change the frame or let go of it.
            self._samples.append(adapter.sample(frame))
            self._inputs.append(weakref.ref(frame))

    def find(self, datasets: list[Dataset], sources: list[str], frames: Iterable[Any]) -> set[str]:
        """Return the names and locations to conceal. `frames` are searched besides the inputs."""
        headers = {c.name for d in datasets if d.direction == "input" for c in d.columns or ()}
        in_code = {name for source in sources for name in _written_names(source)}
        words = {word for text in sources for word in (*_words(text), *re.findall(r"\w+", text))}
        reshapes, splits = (any(map(p.search, sources)) for p in (_RESHAPING, _SPLITTING))
        # The content of such a file, as of JSON, cannot be searched for a key.
        has_file = any(d.direction == "input" and d.kind == "file" for d in datasets)
        candidates: dict[str, _Candidate] = {}
        for dataset in datasets:
            candidates.update(self._columns(dataset, headers, reshapes))
            if (
                dataset.name not in words
                and dataset.format != VERSION
                and dataset.location != DISPLAY
            ):
                may_be_split = splits or (has_file and "[" in dataset.name)
                candidates.update(_dataset_name(dataset, in_code, may_be_split))
        found = self._known_among(unsure := candidates.keys() - in_code)
        found |= set(filter(_ADDRESS.search, unsure))
        if not (unsure := unsure - found - self._cleared):
            return found
        candidates = {name: candidates[name] for name in unsure}
        suspects = {name for name in unsure if candidates[name].is_suspect}
        header_words = {word for name in headers - found - suspects for word in _words(name)}
        found |= self._in_cells(candidates, frames, header_words)
        # If one new name is a value, then so are the others, whichever rows were searched.
        new = {name for name in unsure if candidates[name].is_new}
        known = words | _USUAL_WORDS | header_words
        for name in suspects | (new if new & found else set()):
            if not all(known.issuperset(_words(text)) for text in candidates[name].texts):
                found.add(name)
        self._cleared |= unsure - found
        return found

    def _columns(self, dataset: Dataset, headers: set[str], reshapes: bool) -> _Candidates:
        names, dummies = [column.name for column in dataset.columns or ()], _dummies(dataset)
        for name in names:
            is_new, is_pivoted = name not in headers, name in self._pivoted
            # Numbers from 0 are positions.
            if is_pivoted or not (name.isdecimal() and int(name) < len(names)):
                is_suspect = is_pivoted or name in dummies or (is_new and reshapes)
                yield name, _Candidate([name], is_new, is_suspect)

    def _in_cells(
        self, candidates: dict[str, _Candidate], frames: Iterable[Any], header_words: set[str]
    ) -> set[str]:
        """Return the names that some cell holds, in whole or in part."""
        names_with = defaultdict(set)
        for name, (texts, is_new, _, is_composed) in candidates.items():
            for part in (part for text in texts for part in _parts(text)):
                # `order_date_x` comes from a column of an input, whatever some cell says.
                if part in texts or not is_new or is_composed or part.lower() not in header_words:
                    names_with[part].add(name)

        def matches(frame: Any, is_input: bool) -> set[str]:
            hits = () if frame is None else table_adapter(frame).find_texts(frame, set(names_with))
            cells = ((column, text) for column, texts in hits for text in texts)
            return {
                name
                for column, text in cells
                for name in names_with[text]
                if _is_from(name, candidates[name], column, text, is_input)
            }

        found = set[str]().union(*(matches(sample, True) for sample in self._samples))
        if any(candidate.is_new for candidate in candidates.values()):
            found = found.union(*(matches(frame(), True) for frame in self._inputs))
        for frame in {id(frame): frame for frame in frames}.values():
            # A frame that is no input is searched whole only if its sample has a match.
            if isinstance(adapter := find_adapter(frame), TableAdapter):
                found |= matches(adapter.sample(frame), False) and matches(frame, False)
        return found


def _dataset_name(dataset: Dataset, in_code: set[str], splits: bool) -> _Candidates:
    """Yield its name, if that has a dict's key or a part of a path that is not in the code."""
    name, is_new = dataset.name, dataset.direction == "output"
    is_keyed = dataset.location == MEMORY and "[" in name
    if parts := [p for p in (_keys(name) if is_keyed else name.split("/")) if p not in in_code]:
        # A key that is not text cannot be searched for.
        is_suspect = (is_new and splits) or (is_keyed and '["' not in name)
        yield name, _Candidate(parts, is_new, is_suspect, is_keyed or dataset.location != MEMORY)


def _is_from(name: str, about: _Candidate, column: str | None, text: str, is_input: bool) -> bool:
    """Return whether the name came from this text, which was found in that column."""
    is_made_from_input = is_input and about.is_new
    if column in _OF_NAMES and not is_made_from_input:
        return False
    if text in about.texts or about.is_composed or (is_made_from_input and len(text) > 1):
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
    """Return each stretch of the text that starts and ends with a word, or at the text's ends."""
    spans = [word.span() for word in _WORD.finditer(text)][:_MOST_WORDS]
    starts, ends = [0, *(a for a, _ in spans)], [*(b for _, b in spans), len(text)]
    return {text[start:end] for start in starts for end in ends if start < end}


@lru_cache(maxsize=256)
def _written_names(source: str) -> frozenset[str]:
    """Return the texts that the code uses as a key, a keyword, an attribute or a file's name."""
    texts: set[str] = set()
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python has warned about this code once already
        # A line with a magic or a shell command is not Python.
        tree = ast.parse(re.sub(r"(?m)^(\s*)[%!]\S.*", r"\1pass", textwrap.dedent(source)))
        texts = {n for node in ast.walk(tree) for n in _names_in(node) if isinstance(n, str)}
    return frozenset(texts | {part for text in texts for part in text.split("/")})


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
