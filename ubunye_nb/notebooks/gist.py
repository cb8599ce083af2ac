"""A cell's first line as a name for it. A receipt is shared, so no literal is left in."""

import ast
import copy
import re
from collections.abc import Sequence

_LONGEST = 40
_GAP = "…"


def gist(statements: Sequence[ast.stmt]) -> str | None:
    """Return a line such as `df = pd.read_csv(…)`. Imports count only if there is nothing else."""
    others = [node for node in statements if not isinstance(node, ast.Import | ast.ImportFrom)]
    try:
        texts = (ast.unparse(_Elided().visit(copy.deepcopy(node))) for node in others or statements)
        text = next((text for text in texts if text != _GAP), "").partition("\n")[0]
    except RecursionError:
        return None
    text = re.sub(rf"{_GAP}([,:] {_GAP})+", _GAP, text)
    return (text if len(text) <= _LONGEST else text[: _LONGEST - 1].rstrip(_GAP) + _GAP) or None


class _Elided(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), how), [first, *_]):
                magic = first.value if isinstance(first, ast.Constant) else _GAP
                marks = {"run_line_magic": f"%{magic!s} ", "run_cell_magic": f"%%{magic!s} "}
                return ast.Name(marks.get(how, "!") + _GAP)
            case ast.Constant() | ast.JoinedStr() | ast.MatchValue():
                return ast.Name(_GAP)
        return self.generic_visit(node)
