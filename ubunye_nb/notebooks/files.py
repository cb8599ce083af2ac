"""Reading and writing a notebook's file."""

import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ubunye_core.model.errors import UbunyeError
from ubunye_core.store.atomic import write_atomically


def is_notebook(path: Path) -> bool:
    """Return whether a search of a folder should take this file for a notebook."""
    return path.suffix.lower() == ".ipynb" and ".ipynb_checkpoints" not in path.parts


def is_runnable(path: Path) -> bool:
    """Return whether a file of this type can be run if the user names it."""
    return path.suffix.lower() == ".ipynb"


def paired_files(path: Path) -> list[Path]:
    """Return the files that hold the same notebook, with the one to run first."""
    return [path]


def has_marked_task(path: Path) -> bool:
    """Search the raw text, so that a damaged notebook is refused, and not passed over."""
    content = path.read_bytes().replace(b"\0", b"")
    return b"%%ubunye_task" in content or b"ubunye_core" in content


def saved_ids(path: Path) -> set[str]:
    """Return the cell ids that the file holds. Reading it makes up any others."""
    return {cell["id"] for cell in json.loads(path.read_bytes()).get("cells", ()) if "id" in cell}


def read_notebook(path: Path) -> NotebookNode:
    """Read and check a notebook file. Raises UbunyeError."""
    try:
        notebook: NotebookNode = nbformat.reads(json.dumps(json.loads(path.read_bytes())), 4)
        if not all(isinstance(cell.source, str) and cell.cell_type for cell in notebook.cells):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError, nbformat.ValidationError):
        raise UbunyeError(
            f"{path} is not a notebook. Give an .ipynb file that Jupyter can open."
        ) from None
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    write_atomically(path, (nbformat.writes(notebook) + "\n").encode())
