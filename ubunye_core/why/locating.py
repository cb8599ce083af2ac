"""Locating the change of a result's numbers in the tables that they were worked out from."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.snapshot_diffs import both_sides
from ubunye_core.compare.windows import window
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.plugins.registry import is_lazy, table_adapter
from ubunye_core.progress import working
from ubunye_core.store import Store
from ubunye_core.why.formulas import Formulas
from ubunye_core.why.measures import Measures
from ubunye_core.why.numbers import MovedNumber, moved_numbers
from ubunye_core.why.segments import Concentration, concentration
from ubunye_core.why.slices import parsed
from ubunye_core.why.steps import Location, Step

MOST_CELLS, MOST_LAZY_CELLS = 200_000_000, 2_000_000
_MOST_NUMBERS, _MOST_TABLES, _MOST_STEPS = 3, 4, 6


@dataclass(frozen=True)
class _Route:
    """A table, and the steps from it to a number."""

    table: DatasetChange
    steps: Sequence[Step]


def locate(store: Store, result: Step) -> list[Location]:
    """Return where each of a result's numbers changed, or else those of the nearest steps."""
    with working("find where the change sits"):
        for steps in islice(_nearest_first(result), _MOST_STEPS):
            with suppress(UbunyeError):  # a snapshot is not on this machine
                if found := list(_locations(store, steps[-1])):
                    return found
    return []


def _nearest_first(start: Step) -> Iterator[list[Step]]:
    """Yield the route from a step to itself, and then to each step above it."""
    routes, seen = [[start]], {start}
    for route in routes:
        yield route
        routes += [[*route, step] for step in route[-1].upstream if step not in seen]
        seen.update(route[-1].upstream)


def _locations(store: Store, step: Step) -> Iterator[Location]:
    numbers = moved_numbers(store, step.change, "round" in step.code[1])[:_MOST_NUMBERS]
    routes = (_Route(t, steps) for steps in _nearest_first(step) for t in steps[-1].tables)
    for route in islice(routes, _MOST_TABLES):
        if not numbers:
            return
        if not all(map(_is_small_enough, route.table.sides)):
            continue
        sides = zip(both_sides(store, route.table), route.table.sides, strict=True)
        old, new = (_as_pandas(frame, dataset) for frame, dataset in sides)
        measures = Measures([old, new], [_formulas(store, route.steps, side) for side in (0, 1)])
        for number in list(numbers):
            measure = measures.giving(number)
            if measure and (found := concentration(old, new, measure)):
                numbers.remove(number)
                yield _location(step, number, route.table, measure.aggregate, found)


def _location(
    step: Step, number: MovedNumber, table: DatasetChange, aggregate: str, found: Concentration
) -> Location:
    segments = {
        table.shown_name(one.column): [
            None if pd.isna(value) else str(value) for value in one.values
        ]
        for one in found.segments
    }
    return Location(
        step.name,
        number.part,
        number.new > number.old,
        table.after.name,
        aggregate,
        segments,
        found.share,
        found.share_of_rows,
    )


def _cells(dataset: Dataset) -> int:
    return (dataset.row_count or 0) * len(dataset.columns or ())


def _is_small_enough(dataset: Dataset) -> bool:
    return _cells(dataset) <= MOST_CELLS


def _as_pandas(frame: object, dataset: Dataset) -> pd.DataFrame:
    if not is_lazy(frame):
        flat = table_adapter(frame).to_pandas(frame)
    elif _cells(dataset) <= MOST_LAZY_CELLS:
        every = window(frame, dataset.row_count or 0)
        flat = pd.DataFrame(every.rows, columns=every.names)
    else:
        flat = pd.DataFrame()
    return flat.loc[:, ~flat.columns.duplicated(keep=False)]


def _formulas(store: Store, steps: Sequence[Step], side: int) -> Formulas:
    code, constants = list[str](), dict[str, object]()
    for step in reversed(steps):
        run = (step.before, step.after)[side]
        source = store.private.source(run.source_hash)
        code = [step.code[side], *(source.functions.values() if source else ()), *code]
        constants |= _constants(store, run, source.body if source else "")
    return Formulas(code, constants)


def _constants(store: Store, run: Receipt, body: str) -> dict[str, object]:
    """Return the run's parameters, and the names that its code sets to a literal."""
    texts = {label: store.private.value(digest) for label, digest in run.parameters.items()}
    for statement in parsed(body):
        match statement:
            case ast.Assign([ast.Name(name)], value):
                texts[name] = ast.unparse(value)
    found = {}
    for label, text in texts.items():
        with suppress(SyntaxError, ValueError, TypeError):
            found[label] = ast.literal_eval(text or "")
    return found
