"""Notebooks in every format, as people save them."""

import json
import sys
from pathlib import Path

import jupytext.cli
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from support.commands import program

from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.files import (
    code_cells,
    has_marked_task,
    is_notebook,
    paired_files,
    read_alone,
    read_notebook,
    saved_ids,
)
from ubunye_nb.notebooks.saved_cells import task_bodies

CODE = [
    "%load_ext ubunye_nb\n# copy the café's rows\nimport math",
    "# ubunye: task a\nx = 1\n\ny = 2",
    "%%ubunye_task b\nx + y",
    "# ubunye: task c\n%%sql\nselect 1",
]
PYTHON = {"name": "python3", "display_name": "Python 3", "language": "python"}
FORMS = ["py:percent", "py:light", "py:hydrogen", "md", "md:myst", "Rmd"]


def save(name, code=CODE, form=None, config=None, **metadata):
    cells = [new_markdown_cell("# Title"), *map(new_code_cell, code)]
    notebook = new_notebook(cells=cells, metadata={"kernelspec": PYTHON} | metadata)
    return write(name, jupytext.writes(notebook, form or Path(name).suffix, config=config))


def write(name, text, encoding="utf-8"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def code_of(path):
    return [cell.source for cell in read_notebook(path).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("form", ["ipynb", *FORMS])
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_format_gives_the_same_cells(form, encoding, ending):
    path = save(f"a.{form.partition(':')[0]}", form=form)
    write(path, path.read_text().replace("\n", ending), encoding)
    assert code_of(path) == code_cells(path) == CODE
    assert is_notebook(path)
    assert has_marked_task(path)
    assert [task.short for task in task_bodies(path)] == ["a", "b", "c"]
    assert len(saved_ids(path)) == (5 if form == "ipynb" else 0)


@pytest.mark.parametrize("marker", ["", "# %%\n"])
def test_a_coding_line_is_followed_and_a_comment_by_hand_is_no_magic(marker):
    code = "# rm old.csv\n# !touch x\nname = 'café'"
    path = write("a.py", f"# -*- coding: latin-1 -*-\n{marker}{code}\n", "latin-1")
    assert code_of(path)[-1].strip().endswith(code)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "# %%\nprint(1)\n", True),
        ("a.py", "import os\nprint(os.name)\n", False),
        ("a.py", "# %%\nLIMIT = 3\n\n# %%\ndef f():\n    print(1)\n", False),
        ("a.py", 'print("""\n# %%\n""")\n', False),
        ("a.py", "print 1\n", False),
        ("a.py", "# ---\n# jupyter:\n#   a: [\n# ---\n", True),
        ("README.md", "# Use\n\n```python\nprint(1)\n```\n", False),
        ("post.md", "---\ntitle: A\n---\n\n```python\nprint(1)\n```\n", False),
        ("page.md", "---\njupyter:\n  jupytext: {}\n---\n\nOnly words.\n", False),
        ("a.ipynb", "<<<<<<< HEAD", True),
        (".ipynb_checkpoints/a.py", "# %%\nprint(1)\n", False),
        ("a.csv", "# %%\n", False),
    ],
)
@pytest.mark.parametrize("settings", ["", "[tool.jupytext]\nformats = 'ipynb,py:percent,md'"])
def test_a_search_takes_notebooks_and_no_module_or_readme(settings, name, text, expected):
    write("pyproject.toml", settings)
    assert is_notebook(write(name, text)) is expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (["# ubunye: tsak a\nx = 1"], True),
        (["x = 1\n%%ubunye_task a"], True),
        (["from ubunye_core import task as t"], True),
        (["import ubunye_core as u", "%%time\nwith u.task('a'): pass"], True),
        (["from ubunye_core import read_table\nfor task in (): pass"], False),
        (["'''\n%%ubunye_task a\n# ubunye: task a\nubunye_core.task\n'''"], False),
        (["%load_ext ubunye_nb", "# %%ubunye_task a\nx = 1", "if ("], False),
    ],
)
def test_only_code_marks_a_task(code, expected):
    cells = [new_markdown_cell("%%ubunye_task a"), *map(new_code_cell, code)]
    nbformat.write(new_notebook(cells=cells), "a.ipynb")
    assert has_marked_task(Path("a.ipynb")) is expected


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("a.ipynb", "", "not a notebook"),
        ("a.ipynb", '{"cells": [{"cell_type": "code", "source": "x', "not a notebook"),
        ("a.py", "x = 1\nprint(\n", "a.py, line 2 is not Python"),
        ("a.py", "# ---\n# jupyter:\n#   a: [\n# ---\n", "cannot be read"),
        (
            "a.py",
            "# ---\n# jupyter:\n#   a: 1\n# ---\n\n# ubunye: task t\n\nx = 1\n",
            "directly above",
        ),
        ("a.md", "Only words.\n", "no code cell"),
        ("a.txt", "x = 1\n", "not a notebook"),
    ],
)
def test_a_damaged_file_is_refused_in_one_line_and_never_passed_over(name, text, phrase):
    with pytest.raises(UbunyeError, match=phrase) as raised:
        read_notebook(path := write(name, text))
    assert "\n" not in str(raised.value)
    assert has_marked_task(path)


@pytest.mark.parametrize("name", ["a.ipynb", "a.md"])
def test_another_language_is_refused_if_named_and_left_out_of_a_search(name):
    path = save(name, ["x <- 1"], kernelspec={"name": "ir", "display_name": "R", "language": "R"})
    assert not is_notebook(path)
    with pytest.raises(UbunyeError, match="a notebook in R"):
        read_notebook(path)


@pytest.mark.filterwarnings("error")
def test_old_notebooks_are_read_and_no_id_is_made_up_or_taken_twice():
    path = save("a.ipynb")
    saved = json.loads(path.read_text())
    ids = [cell["id"] for cell in saved["cells"]]
    saved["cells"][1]["id"] = ids[0]
    assert code_of(write(path, json.dumps(saved))) == CODE
    assert saved_ids(path) == set(ids[2:])
    for cell in saved["cells"]:
        del cell["id"]
    old = [json.dumps(saved | {"nbformat_minor": minor}) for minor in range(6)]
    cells = [nbformat.v3.new_code_cell(code) for code in CODE]
    third = nbformat.v3.new_notebook(worksheets=[nbformat.v3.new_worksheet(cells=cells)])
    for text in (*old, nbformat.v3.writes_json(third)):
        assert code_of(write(path, text)) == code_cells(path) == CODE
        assert saved_ids(path) == set()


@pytest.mark.parametrize(
    ("ipynb", "text", "settings", "formats"),
    [
        ("a.ipynb", "a.py", {}, "ipynb,py:percent"),
        ("a.ipynb", "a.py", {}, "ipynb,auto:light"),
        ("a.ipynb", "a.md", {}, "ipynb,md:myst"),
        ("nb/a.ipynb", "src/a.pct.py", {}, "nb//ipynb,src//.pct.py:percent"),
        ("x/a.ipynb", "x/a.py", {"jupytext.toml": "formats = 'ipynb,py:percent'"}, None),
        (
            "nb/x/a.ipynb",
            "src/x/a.py",
            {"pyproject.toml": "[tool.jupytext.formats]\n'nb/' = 'ipynb'\n'src/' = 'py:percent'"},
            None,
        ),
    ],
)
def test_a_pair_must_agree(ipynb, text, settings, formats):
    for name, content in settings.items():
        write(name, content)
    metadata = {"jupytext": {"formats": formats}} if formats else {}
    ipynb = save(ipynb, language_info={"name": "python", "file_extension": ".py"}, **metadata)
    assert paired_files(ipynb) == [ipynb]
    assert code_of(ipynb) == CODE
    assert jupytext.cli.jupytext(["--sync", str(ipynb)]) == 0
    text = Path(text)
    assert paired_files(ipynb) == paired_files(text) == [ipynb, text]

    write(text, text.read_text().replace("Title", "Other words"))
    assert code_of(text) == code_of(ipynb) == CODE
    write(text, text.read_text().replace("x = 1", "x = 5"))
    for path in (text, ipynb):
        with pytest.raises(UbunyeError, match="jupytext --sync") as raised:
            read_notebook(path)
        assert f"{text} " in str(raised.value)
        assert f"{ipynb} " in str(raised.value)
    assert "x = 5" in read_alone(text).cells[-3].source
    ipynb.unlink()
    assert "x = 5" in code_of(text)[1]


def test_a_pairing_that_only_the_text_file_declares_counts_too():
    save("a.py", ["x = 2"], "py:percent", jupytext={"formats": "ipynb,py:percent"})
    with pytest.raises(UbunyeError, match="their code differs"):
        read_notebook(save("a.ipynb", ["x = 1"]))


def test_what_a_format_cannot_hold_is_no_disagreement():
    paired = {"jupytext": {"formats": "ipynb,py:nomarker"}}
    save("a.py", code := ["x = 1\n\ny = 2"], "py:nomarker", **paired)
    assert code_of(save("a.ipynb", code, **paired)) == code


SCRIPT = '''\
#!/usr/bin/env python
"""What it does."""

from __future__ import annotations

import functools

# %time is not run here
# rm everything

config: dict = {"é": 1}

class Loud:
    def __repr__(self):
        print("shown")
        return "loud"

@functools.cache

def double(x: Unknown):
    y = x * 2

# a comment at the margin

    return y

"é", Loud()  # not shown

Loud();

text = """
>>> 1
  \t

... 2
"""

if not text:
    pass

else:
    print(repr(text))
\f
# ubunye: task last
print(__doc__, config, double(2), __name__)
'''


def test_a_script_does_in_a_kernel_what_it_does_under_python(kernel):
    cells = code_of(path := write("a.py", SCRIPT))
    ran = [kernel.ok(cell) for cell in cells]
    assert "".join(one.stdout for one in ran) == program(sys.executable, path).out
    assert [result for one in ran for result in one.results] == []
    assert len(cells) == 10
    assert kernel.receipt["task_name"] == "last"
