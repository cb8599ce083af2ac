"""Whether two texts are the same code, or one may be an edit of the other."""

import ast
import re
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cached_property

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import cell_statements

_TOKEN, _WORD = re.compile(r"\w+|\S"), re.compile(r"\w+")
_MOST_TOKENS = 1000
# The least share of their tokens that two texts of one cell have in common.
_ALIKE = 0.6


class CellText:
    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def statements(self) -> list[ast.stmt]:
        with suppress(SyntaxError, ValueError, RecursionError, UbunyeError):
            return cell_statements(self._source)
        return []

    @cached_property
    def digest(self) -> str:
        """Comments and layout do not count."""
        return syntax_digest(self.statements) if self.statements else digest(self._source)

    def likeness(self, other: "CellText") -> float:
        """Return a share up to 1, which is 0 unless one could be an edit of the other."""
        # `a = load(1)` and `b = load(2)` are a copy, however much they have in common.
        if not (self._binds & other._binds or self._binds == other._binds):
            return 0
        ours, theirs = sorted((self._tokens, other._tokens), key=len)
        blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        common = sum(block.size for block in blocks)
        # An edit may double a cell. Without a variable in common, that says too little.
        whole = max(len(ours), len(theirs) / 2) if self._binds else len(theirs)
        if not common or common < _ALIKE * whole:
            return 0
        return 2 * common / (len(ours) + len(theirs))

    @cached_property
    def _binds(self) -> set[str]:
        with suppress(RecursionError):
            usage = block_usage(self.statements)
            return usage.maybe_bound | {path.name for path in usage.mutated}
        return set()

    @cached_property
    def _tokens(self) -> list[str]:
        lines = (line for line in self._source.splitlines() if not line.lstrip().startswith("#"))
        # Brackets and dots alone would make `df.head()` an edit of `df.plot()`.
        return (_TOKEN if self._binds else _WORD).findall("\n".join(lines))[:_MOST_TOKENS]
