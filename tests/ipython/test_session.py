"""Which notebook a receipt names, when one notebook starts another or a script."""

import os
import sys
from pathlib import Path

import nbformat
from support.commands import write_notebook
from support.kernel import stored_receipts

TASK = "%%ubunye_task {}\nn = 1"
SCRIPT = "import ubunye_core\nwith ubunye_core.task('script'): pass"
PAPERMILL = "import papermill\n_ = papermill.execute_notebook('child.ipynb', 'out.ipynb')"


def write_child(name):
    notebook = nbformat.v4.new_notebook()
    cells = ("%load_ext ubunye_nb", TASK.format(name))
    notebook.cells = list(map(nbformat.v4.new_code_cell, cells))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    nbformat.write(notebook, f"{name}.ipynb")


def notebooks():
    return {receipt["task_name"]: receipt["notebook"] for receipt in stored_receipts(".")}


def test_what_a_notebook_starts_is_never_named_after_it(new_kernel, project):
    for name in ("caller", "child", "converted", "ours"):
        write_child(name)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    kernel = new_kernel(JPY_SESSION_NAME=str(project / "caller.ipynb"), PATH=path)
    kernel.ok(TASK.format("caller"))
    kernel.ok(PAPERMILL)
    kernel.ok("!jupyter-nbconvert --execute --to notebook converted.ipynb")
    kernel.ok("!ubunye-nb run ours.ipynb")
    found = notebooks()
    # Only recent releases of nbconvert tell the kernel its notebook.
    assert found.pop("converted") in (None, "converted.ipynb")
    assert found == {"caller": "caller.ipynb", "child": None, "ours": "ours.ipynb"}


def test_under_run_it_is_gated_with_the_caller_but_not_named_after_it(cli):
    write_child("child")
    Path("script.py").write_text(SCRIPT)
    write_notebook("caller.ipynb", f"!{sys.executable} script.py", PAPERMILL, TASK.format("caller"))
    (ran,) = cli("run", "caller.ipynb", "--json").json["notebooks"]
    assert len(ran["tasks"]) == 3
    assert notebooks() == {"script": None, "child": None, "caller": "caller.ipynb"}
