"""Why a result moved, for people and as JSON: each root cause, and the path from it."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from ubunye_core.compare.windows import as_text
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.redaction import redacted
from ubunye_core.model.wording import Shown
from ubunye_core.why.causes import place_of
from ubunye_core.why.explanation import Explanation
from ubunye_core.why.steps import Cause, ChangedRows, Location, Path, Step
from ubunye_nb.ui.documents.document import Block, Code, Document, Line, Span, Table, line
from ubunye_nb.ui.documents.figures import Heading
from ubunye_nb.ui.documents.formats import shortened
from ubunye_nb.ui.documents.routes import Compared
from ubunye_nb.ui.documents.rows import moves, values

_MOST_PATHS, _MOST_CAUSES, _MOST_STEPS = 10, 8, 30
_MOST_DIFF_LINES, _LONGEST_VALUE, _LONGEST_EDIT, _LONGEST_TEXT = 40, 40, 70, 300


@dataclass(frozen=True)
class Audience:
    """How much its reader may see."""

    # Of outputs, and of parameters and edits.
    values: Shown
    causes: Shown
    code: bool
    rows: bool


def why_document(explanation: Explanation, audience: Audience) -> Document:
    result, paths = explanation.result, explanation.paths
    words = Span(shortened(result.words.at(audience.values), _LONGEST_TEXT), "warn")
    blocks: list[Block] = [Line([Span(result.name, "strong"), Span(": "), words])]
    blocks += [
        line(location_text(one, result.name, audience.values)) for one in explanation.locations
    ]
    if (count := sum(len(path.causes) for path in paths)) > 1:
        blocks.append(
            line(f"{count:,} causes reach it. No run shows what each did alone.", "muted")
        )
    told: set[Step] = set()
    for number, path in enumerate(paths[:_MOST_PATHS], 1):
        title = "Cause" if len(paths) == 1 else f"Path {number} of {len(paths)}"
        blocks += [line(""), Heading(title + "s" * (len(paths) == 1 < count))]
        blocks += _path(path, told, audience)
        told.update(path.steps)
    if rest := [cause for path in paths[_MOST_PATHS:] for cause in path.causes]:
        names = listed([cause.name for cause in rest], 10)
        blocks.append(line(f"And {counted(len(rest), 'more cause')}: {names}.", "muted"))
    if untracked := _untracked(explanation):
        blocks.append(line(f"Not tracked, so perhaps causes too: {listed(untracked)}.", "unknown"))
    return blocks


def location_text(location: Location, subject: str, shown: Shown) -> str:
    """Say "94% of the rise is in carrier = EV", naming the number unless it is `subject`."""
    move = "rise" if location.has_risen else "fall"
    owner = [location.output] * (location.output != subject)
    owner += [location.part if shown == "all" else "one number"] * bool(location.part)
    whose = f" of {', '.join(owner)}" if owner else ""
    where = " and ".join(_segment(*one, shown) for one in location.segments.items())
    gap = abs(location.share - 1)
    share = "All" if gap < 1e-9 else "Nearly all" if gap < 0.005 else f"{location.share:.0%}"
    rows = location.share_of_rows
    part = "under 1%" if rows < 0.005 else f"{rows:.0%}"
    size = f"which had {part} of the rows of" if rows else "which is new in"
    return f"{share} of the {move}{whose} is in {where}, {size} {location.table}."


def why_json(explanation: Explanation, audience: Audience) -> dict[str, object]:
    numbers = {step: number for number, step in enumerate(explanation.steps)}
    return {
        "result": explanation.result.name,
        "changed": True,
        "change": explanation.result.words.at(audience.values),
        "before": explanation.result.before.run_id,
        "after": explanation.result.after.run_id,
        "where": [_location_json(one, audience.values) for one in explanation.locations],
        "causes": [
            _cause_json(cause, audience) | {"path": [numbers[step] for step in path.steps]}
            for path in explanation.paths
            for cause in path.causes
        ],
        "steps": [_step_json(step, numbers, audience.values) for step in numbers],
        "untracked": _untracked(explanation),
    }


def _path(path: Path, told: set[Step], audience: Audience) -> Iterator[Block]:
    causes = path.causes[:_MOST_CAUSES]
    for cause in causes:
        text = shortened(cause.words.at(audience.causes), _LONGEST_TEXT)
        if cause.code and audience.code and len(text) > _LONGEST_EDIT:
            text = cause.words.none  # the diff below shows it better
        yield line(text, "unknown" if cause.kind == "unknown" else "strong")
    if more := len(path.causes) - len(causes):
        yield line(f"and {counted(more, 'more cause')}", "muted")
    yield Table([], list(_steps(path.steps, told, audience.values)))
    for cause in causes:
        if cause.code and audience.code:
            yield Code(_code_diff(*cause.code), is_diff=True)
        if cause.rows and audience.rows:
            yield from _first_rows(cause.name, cause.rows)
    first = next((step for step in path.steps if step.rows), None)
    is_told = first in told or any(cause.rows for cause in causes)
    if audience.rows and first and first.rows and not is_told:
        yield from _first_rows(first.name, first.rows)


def _first_rows(name: str, rows: ChangedRows) -> Iterator[Block]:
    for kind, first in rows.first.items():
        count = getattr(rows.counts, kind)
        more = f", the first {len(first.rows)}" * (count > len(first.rows))
        yield line(f"{counted(count, 'row')} {kind} in {name}{more}", "muted")
        yield moves(first, rows.key_size) if kind == "changed" else values(first)


def _steps(steps: Sequence[Step], told: set[Step], shown: Shown) -> Iterator[list[Span]]:
    """Yield a row for each step, up to where the path joins one that has been told."""
    joins = next((step for step in steps if step in told), None)
    own = [step for step in steps if step not in told]
    if len(own) > _MOST_STEPS:
        skipped, own = own[_MOST_STEPS - 5 : -5], own[: _MOST_STEPS - 5] + own[-5:]
    else:
        skipped = []
    for previous, step in zip([None, *own], own, strict=False):
        if skipped and step is own[-5]:
            yield [Span(f"⋮ {counted(len(skipped), 'more step')}", "muted"), Span(""), Span("")]
        yield _row(step, previous, step is steps[-1], shown)
    if joins:
        yield [Span(f"└ {joins.name}"), Span("and on, as above", "muted"), _place(joins, "")]


def _row(step: Step, previous: Step | None, is_result: bool, shown: Shown) -> list[Span]:
    before, after = step.before, step.after
    is_one_task = before.task == after.task
    route = Compared(str(after.task), before.run_id, after.run_id, step.name)
    name = Span(
        f"{'└' if is_result else '├'} {shortened(step.name, 120)}",
        "strong" if is_result else "plain",
        opens=route if is_one_task else None,
    )
    # Most steps follow from the one above, which needs no saying.
    is_plain = step.upstream in ([], [previous])
    sources = "" if is_plain else f", from {listed([one.name for one in step.upstream], 3)}"
    return [name, Span(shortened(step.words.at(shown), _LONGEST_TEXT)), _place(step, sources)]


def _place(step: Step, sources: str) -> Span:
    return Span(place_of(step.after) + sources, "muted")


def _code_diff(old: str, new: str) -> str:
    was, now = (redacted(text).splitlines() for text in (old, new))
    changes = list(difflib.unified_diff(was, now, lineterm="", n=1))[3:]
    # The line numbers would be those of the statements that are shown, and not of the cell.
    lines = ["@@" if text.startswith("@@") else text for text in changes]
    more = [f"@@ and {len(lines) - _MOST_DIFF_LINES:,} more lines"] * (
        len(lines) > _MOST_DIFF_LINES
    )
    return "\n".join(lines[:_MOST_DIFF_LINES] + more)


def _untracked(explanation: Explanation) -> list[str]:
    return list(dict.fromkeys(label for step in explanation.steps for label in step.untracked))


def _segment(column: str, chosen: Sequence[str | None], shown: Shown) -> str:
    if shown != "all":
        return f"{counted(len(chosen), 'value')} of {column}"
    texts = [
        "null" if v is None else shortened(redacted(v), _LONGEST_VALUE) or '""' for v in chosen
    ]
    *first, last = sorted(texts)
    return f"{column} = {', '.join(first)} or {last}" if first else f"{column} = {last}"


def _location_json(location: Location, shown: Shown) -> dict[str, object]:
    hidden = {"part": None, "segments": dict.fromkeys(location.segments)}
    return asdict(location) | ({} if shown == "all" else hidden)


def _cause_json(cause: Cause, audience: Audience) -> dict[str, object]:
    return {
        "kind": cause.kind,
        "name": cause.name,
        "change": cause.words.at(audience.causes),
        "diff": _code_diff(*cause.code) if cause.code and audience.code else None,
        "rows": _rows_json(cause.rows) if cause.rows and audience.rows else None,
    }


def _rows_json(rows: ChangedRows) -> dict[str, object]:
    return {
        kind: [dict(zip(first.names, map(as_text, row), strict=True)) for row in first.rows]
        for kind, first in rows.first.items()
    }


def _step_json(step: Step, numbers: Mapping[Step, int], shown: Shown) -> dict[str, object]:
    rows, change = step.rows, step.change
    return {
        "name": step.name,
        "task": str(step.after.task),
        "before": step.before.run_id,
        "after": step.after.run_id,
        "change": step.words.at(shown),
        "columns": list((rows and rows.columns) or change.edited_columns),
        "rows": rows.counts._asdict() if rows else None,
        "from": [numbers[earlier] for earlier in step.upstream],
    }
