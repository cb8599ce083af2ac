"""Small edits to constants, comparisons, aggregates and sort orders, in Python and in SQL."""

import ast
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import zip_longest

from .cells import Cells

COMPARISONS = {
    "<": ("<=", ">"),
    "<=": ("<", ">"),
    ">": (">=", "<"),
    ">=": (">", "<"),
    "==": ("!=",),
    "!=": ("==",),
    "=": ("<>",),
    "<>": ("=",),
}
AGGREGATES = {
    "sum": "mean",
    "mean": "median",
    "median": "mean",
    "std": "var",
    "any": "all",
    "min": "max",
    "max": "min",
    "argmax": "argmin",
    "count": "nunique",
    "nunique": "count",
}
SQL_AGGREGATES = {"SUM(": "AVG(", "AVG(": "MAX(", "MAX(": "MIN(", "COUNT(DISTINCT ": "COUNT("}
OPPOSITES = {"nlargest": "nsmallest", "head": "tail", "tail": "head"}
REVERSERS = {"sort_values": "ascending=False", "sort": "descending=True", "sorted": "reverse=True"}
ORDER_KEYWORDS = ("ascending", "descending", "reverse")
LABELS = ("title", "xlabel", "ylabel", "label", "caption")
# Figure size, dpi, alpha, line width and font.
COSMETICS = ("figsize", "height", "width", "dpi", "alpha", "opacity", "linewidth", "lw", "fontsize")
# A line that names a constant or a dataclass's field. As a kind of their own, these few are not
# lost among the other constants.
SETTING = re.compile(r"[A-Z_]{2,} = | +\w+: \w+ = ")
DATE = r"\d{4}-\d\d-\d\d"

# Its kind, where it starts and ends in the cell, and the new text.
Change = tuple[str, int, int, str]


@dataclass(frozen=True)
class Edit:
    cell: int
    kind: str
    start: int
    end: int
    new: str
    of_cosmetic: bool

    def apply(self, cells: Cells) -> list[str]:
        old = cells[self.cell]
        edited = old[: self.start] + self.new + old[self.end :]
        return [*cells[: self.cell], edited, *cells[self.cell + 1 :]]

    def line(self, cells: Cells) -> int:
        return cells[self.cell].count("\n", 0, self.start) + 1

    def describe(self, cells: Cells) -> str:
        old = cells[self.cell]
        before, after = old[: self.start].split("\n")[-1], old[self.end :].split("\n")[0]
        move = f"{before[-45:]}«{old[self.start : self.end]} → {self.new}»{after[:30]}".strip()
        return f"cell {self.cell + 1}, {self.kind}: `{move}`"


def edits(cells: Cells, seed: int) -> list[Edit]:
    """Return one edit for each place, shuffled. The kinds take turns until each runs out."""
    rng = random.Random(seed)
    found = [edit for index, cell in enumerate(cells) for edit in _in_cell(index, cell, rng)]
    rng.shuffle(found)
    kinds = dict.fromkeys(edit.kind for edit in found)
    turns = zip_longest(*([edit for edit in found if edit.kind == kind] for kind in kinds))
    return [edit for turn in turns for edit in turn if edit]


def _in_cell(index: int, source: str, rng: random.Random) -> Iterator[Edit]:
    nodes = list(ast.walk(ast.parse(source)))
    # What each node is an argument of: the innermost keyword, or else the function.
    roles: dict[ast.AST, str] = {}
    for node in nodes:
        if isinstance(node, ast.Call):
            roles |= dict.fromkeys(node.args, _called(node))
        elif isinstance(node, ast.keyword):
            roles |= dict.fromkeys(ast.walk(node.value), node.arg or "")
    for node in nodes:
        if isinstance(node, ast.Constant | ast.Compare | ast.Call):
            role = roles.get(node, "")
            in_sql = isinstance(node, ast.Constant) and "SELECT " in str(node.value)
            changes = _sql(source, node, rng) if in_sql else _python(source, node, role, rng)
            for kind, start, end, new in changes:
                is_setting = SETTING.match(source, source.rfind("\n", 0, start) + 1)
                label = f"SQL {kind}" if in_sql else "setting" if is_setting else kind
                yield Edit(index, label, start, end, new, role in COSMETICS)


def _python(source: str, node: ast.expr, role: str, rng: random.Random) -> Iterator[Change]:
    start, end = span(source, node)
    match node:
        case ast.Constant(value=bool(flag)):
            yield "order" if role in ORDER_KEYWORDS else "constant", start, end, str(not flag)
        case ast.Constant(value=int(number) | float(number)):
            yield "constant", start, end, _nudged(number, rng)
        # The text between an f-string's fields has no quotes of its own.
        case ast.Constant(value=str(text)) if source[start:end] == f'"{text}"':
            if text in AGGREGATES:
                yield "aggregate", start + 1, end - 1, AGGREGATES[text]
            elif re.fullmatch(DATE, text):
                yield "constant", start + 1, end - 1, _week_before(text)
            elif role.removeprefix("set_") in LABELS:
                yield "constant", end - 1, end - 1, " (draft)"
        case ast.Compare(left=left, comparators=[right]):
            between = span(source, left)[1], span(source, right)[0]
            if sign := re.compile(r"[<>=!]=?").search(source, *between):
                yield "comparison", *sign.span(), rng.choice(COMPARISONS[sign[0]])
        case ast.Call():
            name, name_end = _called(node), span(source, node.func)[1]
            if name in AGGREGATES:
                yield "aggregate", name_end - len(name), name_end, _aggregate(source, node, name)
            elif name in OPPOSITES:
                yield "order", name_end - len(name), name_end, OPPOSITES[name]
            elif name == "argsort":
                yield "order", end, end, "[::-1]"
            elif name in REVERSERS and not any(k.arg in ORDER_KEYWORDS for k in node.keywords):
                comma = ", " if node.args or node.keywords else ""
                yield "order", end - 1, end - 1, comma + REVERSERS[name]


def _aggregate(source: str, call: ast.Call, name: str) -> str:
    # An array has no method `median`, and the source does not say what is an array.
    is_method = not source.startswith("np.", span(source, call)[0])
    return "max" if name == "mean" and is_method else AGGREGATES[name]


def _sql(source: str, node: ast.expr, rng: random.Random) -> Iterator[Change]:
    def find(pattern: str) -> Iterator[re.Match[str]]:
        return re.compile(pattern).finditer(source, *span(source, node))

    for found in find(r"(?<= )\d+\b"):
        yield "constant", *found.span(), _nudged(int(found[0]), rng)
    for found in find(DATE):
        yield "constant", *found.span(), _week_before(found[0])
    for found in find(r"<>|[<>]=?|="):
        yield "comparison", *found.span(), rng.choice(COMPARISONS[found[0]])
    for found in find("|".join(map(re.escape, SQL_AGGREGATES))):
        yield "aggregate", *found.span(), SQL_AGGREGATES[found[0]]
    for found in find(r"ORDER BY [\w.]+( DESC|)"):
        yield "order", *found.span(1), " ASC" if found[1] else " DESC"


def _nudged(number: float, rng: random.Random) -> str:
    if isinstance(number, int) and number < 10:
        return str(number + (rng.choice((-1, 1)) if number > 1 else 1))
    moved = number * rng.choice((0.8, 0.9, 1.1, 1.2))
    return str(round(moved) if isinstance(number, int) else round(moved or 0.1, 6))


def _week_before(day: str) -> str:
    return str(date.fromisoformat(day) - timedelta(weeks=1))


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def span(source: str, node: ast.expr | ast.stmt | ast.arg) -> tuple[int, int]:
    """The notebooks are ASCII, so a column in bytes is one in characters."""
    starts = [0, *(found.end() for found in re.finditer("\n", source))]
    assert node.end_lineno
    assert node.end_col_offset is not None
    start = starts[node.lineno - 1] + node.col_offset
    return start, starts[node.end_lineno - 1] + node.end_col_offset
