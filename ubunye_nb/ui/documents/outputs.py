"""How inputs and outputs of every kind are listed: results first, and scratch values folded."""

from collections.abc import Mapping, Sequence

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import DISPLAY, MEMORY, METRIC
from ubunye_core.model.receipt import Dataset
from ubunye_nb.ui.documents.document import Document, line

_MOST_UNFOLDED, _MOST_CHANGED = 2, 8
_NOUNS = {"display": "text"}
# What is said of these tells its kind, as "float" or "LogisticRegression" does.
_SELF_EVIDENT = ("value", "object", "handle")


def extent(dataset: Dataset) -> str:
    """Return a few words for what it is and how large, such as "5 rows" or "text, 3 lines"."""
    if dataset.location == METRIC:
        return "metric"
    if dataset.kind is None:
        return "not counted" if dataset.row_count is None else counted(dataset.row_count, "row")
    if dataset.about and dataset.kind in _SELF_EVIDENT:
        return dataset.about
    return ", ".join(filter(None, (noun(dataset), dataset.about)))


def noun(dataset: Dataset) -> str:
    return _NOUNS.get(dataset.kind or "", dataset.kind or "table")


def is_stored(dataset: Dataset) -> bool:
    """Return whether it is a file or a database's table."""
    return dataset.location not in (MEMORY, DISPLAY, METRIC)


def is_scratch(dataset: Dataset) -> bool:
    """Return whether it is a loop variable, a timer or the like."""
    return bool(
        dataset.never_compared or (dataset.intermediate and dataset.kind and not dataset.read_later)
    )


def unfolded(outputs: Sequence[Dataset], changes: Mapping[str, DatasetChange]) -> list[Dataset]:
    """Return the outputs that deserve a row or a box of their own: the results, and then the
    intermediates. Of many scratch values, only those that changed."""
    shown = sorted((o for o in outputs if not is_scratch(o)), key=lambda o: o.intermediate)
    # `fig` and `ax` are the figure that is shown.
    figures = {output.data_hash for output in shown if output.kind == "figure"} - {None}
    scratch = [
        o for o in outputs if is_scratch(o) and not (o.never_compared or o.data_hash in figures)
    ]
    if len(scratch) > _MOST_UNFOLDED:
        scratch = [o for o in scratch if o.name in changes and changes[o.name].changed]
    return shown + scratch[:_MOST_CHANGED]


def folded(outputs: Sequence[Dataset], changes: Mapping[str, DatasetChange]) -> Document:
    """Return a line that names the outputs which `unfolded` leaves out."""
    shown = {output.name for output in unfolded(outputs, changes)}
    if not (rest := [output.name for output in outputs if output.name not in shown]):
        return []
    changed = [name for name in rest if name in changes and changes[name].changed]
    text = f"Scratch values: {listed(rest, 8)}."
    return [line(text + f" Changed: {listed(changed, 8)}." * bool(changed), "muted")]
