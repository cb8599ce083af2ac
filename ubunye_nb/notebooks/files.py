"""Reading and writing a notebook's file: an .ipynb, one of jupytext's formats, or a script.

nbformat is slow to import, so what only looks into an .ipynb reads its JSON.
"""

from __future__ import annotations

import json
import os
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import from_here
from ubunye_core.store.atomic import write_atomically
from ubunye_nb.notebooks import text_formats
from ubunye_nb.notebooks.marks import marks_a_task

if TYPE_CHECKING:
    from nbformat import NotebookNode

DAMAGED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


def is_notebook(path: Path) -> bool:
    """Return whether a search of a folder should take this file for a Python notebook."""
    if ".ipynb_checkpoints" in path.parts or not is_runnable(path):
        return False
    with suppress(OSError, UbunyeError, *DAMAGED):
        if _is_ipynb(path):
            return not _other_language(_json(path)["metadata"])
        if not text_formats.is_text_notebook(path):
            return False
        with suppress(UbunyeError):
            notebook = text_formats.read_text_notebook(path)
            return bool(_code(notebook)) and not _other_language(notebook.metadata)
        return True
    # A damaged notebook is refused, and not passed over.
    return _is_ipynb(path) or text_formats.has_header(path)


def is_runnable(path: Path) -> bool:
    """Return whether a file of this type can be run if the user names it."""
    return _is_ipynb(path) or path.suffix in text_formats.SUFFIXES


def paired_files(path: Path) -> list[Path]:
    """Return the existing files that hold the same notebook, with the one to run first.

    That is the .ipynb, which has the cells' ids. If git ignores it, the gate must take the next.
    """
    with suppress(OSError, UbunyeError, *DAMAGED):  # reading the notebook reports it
        return sorted([path, *_twins(path)], key=lambda file: (not _is_ipynb(file), file.suffix))
    return [path]


def has_marked_task(path: Path) -> bool:
    """Return whether the code marks a task. A damaged notebook may, and so is not passed over."""
    with suppress(UbunyeError):
        return marks_a_task(code_cells(path))
    return True


def saved_ids(path: Path) -> set[str]:
    """Return the cell ids that the file holds, each for one cell. Reading it makes up others."""
    return ids_in(_json(path)) if _is_ipynb(path) else set()


def ids_in(notebook: Mapping[str, Any]) -> set[str]:
    cells = notebook.get("cells", ())
    counts = Counter(cell["id"] for cell in cells if isinstance(cell.get("id"), str))
    return {name for name, count in counts.items() if count == 1}


def code_cells(path: Path) -> list[str]:
    """Return the source of each code cell. Raises UbunyeError."""
    with suppress(*DAMAGED):
        if _is_ipynb(path):
            return _code(_json(path))
    return _code(read_alone(path))


def read_quickly(path: Path) -> Mapping[str, Any]:
    """Return the notebook unchecked, so that using it may raise any of DAMAGED."""
    notebook: Mapping[str, Any] = _json(path) if _is_ipynb(path) else read_alone(path)
    return notebook


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook, and check that any file paired with it agrees. Raises UbunyeError."""
    notebook = read_alone(path)
    for twin in _twins(path):
        files = sorted([(path, notebook), (twin, read_alone(twin))], key=lambda f: _is_ipynb(f[0]))
        (text_path, text), (_, other) = files
        if not (
            _is_same_code(text, other)
            or _is_same_code(text, text_formats.as_saved_in(other, text, text_path))
        ):
            one, two = map(from_here, (path, twin))
            raise UbunyeError(
                f"{one} and {two} are paired, and their code differs. Run `jupytext --sync {one}`."
            )
    return notebook


def read_alone(path: Path) -> NotebookNode:
    """Read this file, whatever is paired with it. Raises UbunyeError.

    The gate reads its copies so: beside the base's text file is the working tree's ignored .ipynb.
    """
    if not is_runnable(path):
        raise UbunyeError(f"{path} is not a notebook. Give an .ipynb, .py or .md file.")
    notebook = _read_ipynb(path) if _is_ipynb(path) else text_formats.read_text_notebook(path)
    if language := _other_language(notebook.metadata):
        raise UbunyeError(f"{path} is a notebook in {language}. Only Python can be recorded.")
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    """Write an .ipynb."""
    import nbformat

    write_atomically(path, (nbformat.writes(notebook) + "\n").encode())


def _read_ipynb(path: Path) -> NotebookNode:
    import nbformat

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about ids that are missing or repeated, and repaired
            notebook: NotebookNode = nbformat.reads(json.dumps(_json(path)), 4)
        if not all(isinstance(cell.source, str) and cell.cell_type for cell in notebook.cells):
            raise ValueError
    except (*DAMAGED, nbformat.ValidationError):
        raise UbunyeError(
            f"{path} is not a notebook. Give an .ipynb file that Jupyter can open."
        ) from None
    return notebook


def _twins(path: Path) -> list[Path]:
    if not _is_ipynb(path):
        found = text_formats.twins(path)
    elif not (found := text_formats.twins(path, _json(path).get("metadata", {}))):
        # A tool that strips an .ipynb's metadata leaves the pairing in the text file alone.
        beside = filter(text_formats.has_header, map(path.with_suffix, text_formats.SUFFIXES))
        found = [text for text in beside if any(map(path.samefile, text_formats.twins(text)))]
    return [twin if path.is_absolute() else Path(os.path.relpath(twin)) for twin in found]


def _is_same_code(one: NotebookNode, other: NotebookNode) -> bool:
    first, second = ([c.strip().splitlines() for c in _code(n) if c.strip()] for n in (one, other))
    return first == second


def _other_language(metadata: Mapping[str, Any]) -> str | None:
    for section, key in (
        ("kernelspec", "language"),
        ("language_info", "name"),
        ("jupytext", "main_language"),
    ):
        if isinstance(keys := metadata.get(section), dict) and (language := keys.get(key)):
            # There are python3, ipython and pyspark too.
            return None if "py" in str(language).lower() else str(language)
    return None


def _code(notebook: Mapping[str, Any]) -> list[str]:
    return ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _is_ipynb(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"
