"""What a cell shows and prints, as outputs. A front end reports each piece as it appears."""

import ast
import json
import re
import time
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from types import FrameType

from ubunye_core.inference.functions import source_tree
from ubunye_core.inference.paths import MOST_FRAMES, holds_figure
from ubunye_core.inference.volatile import Uses, line_pattern, uses, volatile_names
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import DISPLAY
from ubunye_core.model.receipt import Dataset
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import Bundle
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.runtime.shown_text import Author, steady
from ubunye_core.runtime.sites import site_of, users_frame

_PLAIN = "text/plain"
# The ids that a library gives the elements of its HTML.
_RANDOM_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])")


@dataclass
class _Printed:
    site: str | None
    author: Author
    pieces: list[str] = field(default_factory=list)


class Displays:
    def __init__(self, recorder: Recorder, volatile: Collection[str], root: str) -> None:
        self._recorder, self._volatile, self._root = recorder, frozenset(volatile), root
        self._started = time.time()
        # In order of appearance. All that one line prints is one output.
        self._found: dict[Hashable, Dataset | _Printed] = {}

    def printed(self, text: str, caller: FrameType) -> None:
        frame = users_frame(caller)
        key = frame and (frame.f_code.co_filename, frame.f_lineno)
        if not isinstance(printed := self._found.get(key), _Printed):
            printed = self._found[key] = _Printed(site_of(frame), self._author(frame, caller))
        printed.pieces.append(text)

    def shown(self, value: object, bundle: Bundle, caller: FrameType, place: str | None) -> None:
        """Record a value as it is now, or its bundle if it is None. A `place` can be redrawn."""
        frame, adapter = users_frame(caller), adapter_of(value)
        author, dataset = self._author(frame, frame), None
        # `<Axes: >` and `[<Line2D>]` are by-products. The figure itself is shown as well.
        if author.shows == "timer" or (bundle.keys() == {_PLAIN} and holds_figure(value)):
            return
        if value is not None and adapter.kind not in ("object", "handle") and not adapter.is_lazy:
            dataset = self._record(value, bundle)
            if presentation := adapter.presentation(bundle):
                dataset = dataset.replace(write_options_hash=digest(presentation))
        if not (dataset and (dataset.data_hash or dataset.kind in (None, "figure"))):
            dataset = self._record(steady(_text_of(bundle), author, self._started, self._root))
        self._found[place or object()] = dataset.replace(site=site_of(frame))

    def clear(self) -> None:
        self._found.clear()

    def outputs(self) -> dict[str, Dataset]:
        """Return them as `print 1`, `display 1` and `figure 1`. Past a limit, the rest are one."""
        numbers, named = Counter[str](), {}
        for found in list(self._found.values()):
            noun = "figure" if getattr(found, "kind", "") == "figure" else "display"
            if isinstance(found, _Printed):
                shown = steady("".join(found.pieces), found.author, self._started, self._root)
                if not shown.text:
                    continue
                noun, found = "print", self._record(shown, is_kept=True).replace(site=found.site)
            numbers[noun] += 1
            name = f"{noun} {numbers[noun]}"
            named[name] = found.replace(name=name)
        if len(names := list(named)) > MOST_FRAMES:
            rest = _combined([named.pop(name) for name in names[MOST_FRAMES:]])
            named[rest.name] = rest
        return named

    def _record(
        self, value: object, bundle: Bundle | None = None, is_kept: bool = False
    ) -> Dataset:
        recorder, location = self._recorder, Location(adapter_of(value).name, DISPLAY)
        dataset = recorder.measure(DISPLAY, "output", value, location)
        if not (is_kept or len(self._found) < MOST_FRAMES):
            return dataset
        recorder.profile(dataset, value)
        return recorder.snapshots.keep(dataset, value, bundle)

    def _author(self, frame: FrameType | None, caller: FrameType | None) -> Author:
        if frame is None or frame is not caller:
            return Author("mixed", is_library=True)
        tree = source_tree(frame.f_code.co_filename)
        return _author_at(tree, frame.f_lineno, self._volatile) if tree else Author("results")


@lru_cache(maxsize=256)
def _author_at(tree: ast.Module, line: int, known: frozenset[str]) -> Author:
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.Expr))
    here = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    used = uses(ast.Module([*here], []), volatile := _volatile_in(tree, known))
    if used != Uses.VOLATILE | Uses.DATA:
        return Author("timer" if used == Uses.VOLATILE else "results")
    match here:
        case [ast.Expr(ast.Call(ast.Name("print")) as call)]:
            return Author("mixed", pattern=line_pattern(call, volatile))
    return Author("mixed")


@lru_cache(maxsize=16)
def _volatile_in(tree: ast.Module, known: frozenset[str]) -> set[str]:
    return volatile_names([tree], known)


def _text_of(bundle: Bundle) -> str:
    """Return the plain text, unless that only names the object, and another form shows it."""
    plain = str(bundle.get(_PLAIN, ""))
    if bundle.keys() == {_PLAIN} or (plain and not re.fullmatch(r"<[^\n]*>", plain)):
        return plain
    forms = (bundle[mime] for mime in sorted(bundle.keys() - {_PLAIN}))
    texts = (form if isinstance(form, str) else json.dumps(form, default=repr) for form in forms)
    return _RANDOM_ID.sub("", "\n".join(texts))


def _combined(datasets: list[Dataset]) -> Dataset:
    whole = unmeasured("other displays", "output", Location("displays", DISPLAY))
    whole = whole.replace(kind="value", about=f"{len(datasets):,} displays", hash_method="displays")
    if error := next(filter(None, (dataset.hash_error for dataset in datasets)), None):
        return whole.replace(hash_error=error)
    return whole.replace(
        data_hash=digest([(d.data_hash, d.order_hash, d.write_options_hash) for d in datasets])
    )
