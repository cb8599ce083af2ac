"""The pages of the manual, and the steps that their examples consist of.

A page's steps run from top to bottom, in one empty folder, with one shell and one kernel. The words
after a block's language say what to do with it, and GitHub does not show them.

    ```console             each `$ command` is run, and the lines under it are its output
    ```python cell         a cell, which is also saved in notebook.ipynb
    ```python cell=NAME    the same, and a later block with that name edits the cell
    ```text output         what the cell, or the Run All, above it showed
    ```LANGUAGE file=PATH  the content of a file
    ```diff file=PATH      an edit to a file, or to a cell of a notebook
    <!-- example: NAME --> that folder of example_notebooks, committed on main
    <!-- restart -->       a new kernel
    <!-- run all -->       every cell so far, again
    <!-- marks: NAME -->   pytest's marks for the page

Blocks inside an HTML comment are set-up. They must succeed, and their output is not compared.
"""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from support import REPOSITORY

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    *sorted(REPOSITORY.glob("docs/*.md")),
]
MARKDOWN = MarkdownIt("commonmark").enable("table")

_STEP = re.compile(
    r"^```(?P<language>\w*) ?(?P<action>\w*)=?(?P<argument>[^\n]*)\n(?P<text>.*?)^```$"
    r"|^<!-- (?P<directive>[a-z ]+?)(?:: (?P<setting>[^\n]*?))? -->$"
    r"|^(?P<comment><!--|-->)$",
    re.MULTILINE | re.DOTALL,
)
_VARYING = {
    "ACCEPTANCE": r"\d{4}-\d\d-\d\d-[\w-]+\.toml",
    "TIME": r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?|\d\d \w{3} \d\d:\d\d",
    "DURATION": r"<?\b\d[\d,.]* (ms|s|min \d+ s)\b",
    "ID": r"(?<![\w.])([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,8}|[0-9a-f]{12,})\b",
    " ": r" +",
}


@dataclass(frozen=True)
class Step:
    action: str
    argument: str
    language: str
    text: str
    is_hidden: bool
    line: int
    # Where its text is in the page.
    span: tuple[int, int]


def steps(page):
    """Return the steps in a page's text. A block that is only there to be read is no step."""
    found, is_hidden = [], False
    for match in _STEP.finditer(page):
        if match["comment"]:
            is_hidden = match["comment"] == "<!--"
            continue
        action = match["directive"] or match["action"]
        if match["language"] == "console":
            action = "console"
        if action:
            argument = match["setting"] or match["argument"] or ""
            line = page.count("\n", 0, match.start()) + 1
            content = match["language"], match["text"], is_hidden, line, match.span("text")
            found.append(Step(action, argument, *content))
    return found


def shell_commands(console):
    return re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", console)


def comparable(output):
    """Return the lines of some output, without what differs from one run to the next."""
    for name, pattern in _VARYING.items():
        output = re.sub(pattern, name, output)
    return [line.rstrip() for line in output.strip("\n").splitlines()]


def with_outputs(page, outputs):
    """Return the page's text with these steps' texts replaced."""
    for step in sorted(outputs, key=lambda step: step.span, reverse=True):
        page = page[: step.span[0]] + outputs[step] + page[step.span[1] :]
    return page
