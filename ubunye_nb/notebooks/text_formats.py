"""Notebooks in jupytext's text formats, and how jupytext pairs files.

jupytext is imported late, and only for a file that shows some sign of it.
"""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import split_task_cell
from ubunye_nb.notebooks.scripts import only_defines, script_cells

if TYPE_CHECKING:
    from nbformat import NotebookNode

SUFFIXES = (".py", ".md", ".markdown", ".myst", ".mystnb", ".mnb", ".Rmd", ".qmd")
# Not .jupytext.py: reading that would run it, outside the gate's sandbox.
_CONFIG_FILES = [
    f"{dot}jupytext{suffix}"
    for dot in ("", ".")
    for suffix in ("", ".toml", ".yml", ".yaml", ".json")
]
_HEADER = re.compile(
    r"(?:(?:#.*|<!--)?\n){0,4}?(?:# ?)?---\s*\n(?:(?!(?:# ?)?---).*\n)*?"
    r"(?:# ?)?(?:jupyter|jupytext|kernelspec):[ \t]*\n"
)
_CELL_MARKER = re.compile(r"^# ?%%(\s|$)", re.MULTILINE)
# The text is decoded by now, and jupytext refuses any such line but one spelling of UTF-8.
_CODING_LINE = re.compile(r"\A(#!.*\n)?[ \t\f]*#.*?coding[:=].*\n")


def read_text_notebook(path: Path) -> NotebookNode:
    """Read a text notebook, or a plain script. Raises UbunyeError."""
    from nbformat.v4 import new_code_cell, new_notebook

    with _reading(path):
        text = _text(path)
        if path.suffix == ".py" and not (_is_declared(path, text) or _has_cell_markers(text)):
            script: NotebookNode = new_notebook(cells=list(map(new_code_cell, script_cells(text))))
            return script
        import jupytext

        form: dict[str, object] = {"extension": path.suffix}
        if not (_is_declared(path, text) or _config_file(path)):
            # Written by hand, so `# rm the old rows` is a comment, and not a magic to restore.
            form["comment_magics"] = False
        notebook: NotebookNode = jupytext.reads(
            _CODING_LINE.sub(r"\1", text), form, config=_config(path)
        )
    for cell in notebook.cells if path.suffix == ".py" else ():
        # The light format takes a comment that stands alone for Markdown.
        as_comments = [f"# {line}" for line in cell.source.splitlines()]
        if cell.cell_type == "markdown" and (parts := split_task_cell(as_comments[-1:])):
            raise UbunyeError(
                f"{path}: the task line of {parts[1]} is in a Markdown cell. "
                "Put it directly above its code."
            )
    if not any(cell.cell_type == "code" for cell in notebook.cells) and not _HEADER.match(text):
        raise UbunyeError(f"{path} is not a notebook: it has no code cell. Check the path.")
    return notebook


def is_text_notebook(path: Path) -> bool:
    """Return whether a file says that it is a notebook, as a module or a README does not."""
    with _reading(path):
        text = _text(path)
        is_script = path.suffix == ".py" and not path.with_name("__init__.py").exists()
        has_cells = is_script and _has_cell_markers(text) and not only_defines(text)
        return has_cells or _is_declared(path, text)


def has_header(path: Path) -> bool:
    """Return whether there is such a file with jupytext's header, however damaged the rest is."""
    with suppress(OSError):
        return bool(_HEADER.match(path.read_text("utf-8-sig", errors="replace")))
    return False


def twins(path: Path, metadata: Mapping[str, Any] | None = None) -> list[Path]:
    """Return the other files of a pair that exist. An .ipynb comes with its `metadata`."""
    with _reading(path):
        if metadata is None:
            metadata = _header(path)
        formats = metadata.get("jupytext", {}).get("formats") or metadata.get("jupytext_formats")
        if not (formats or _config_file(path)):
            return []
        from jupytext.formats import long_form_multiple_formats
        from jupytext.paired_paths import InconsistentPath, find_base_path_and_format, full_path

        name = str(path.absolute())
        formats = formats or _config(path).default_formats(name)
        python = {"language_info": {"file_extension": ".py"}}
        forms = long_form_multiple_formats(formats, python)
        try:
            base, _ = find_base_path_and_format(name, forms)
        except InconsistentPath:  # the settings are for other folders, or the file was moved
            return []
        found = (Path(full_path(base, form)) for form in forms)
        return [twin for twin in found if twin.is_file() and not twin.samefile(path)]


def as_saved_in(notebook: NotebookNode, twin: NotebookNode, path: Path) -> NotebookNode:
    """Return a notebook as it would read once saved as `twin`, whose format may lose details."""
    import jupytext

    name = twin.metadata.get("jupytext", {}).get("text_representation", {}).get("format_name")
    form = f"{path.suffix}:{name}" if name else path.suffix
    with _reading(path):
        saved: NotebookNode = jupytext.reads(jupytext.writes(notebook, form), form)
    return saved


def _text(path: Path) -> str:
    if path.suffix != ".py":
        return path.read_text("utf-8-sig")
    with tokenize.open(path) as file:
        return file.read()


def _is_declared(path: Path, text: str) -> bool:
    return bool(_HEADER.match(text) or twins(path))


def _has_cell_markers(text: str) -> bool:
    if not _CELL_MARKER.search(text):
        return False
    from jupytext import guess_format

    # It knows a marker from the same line inside a string.
    return guess_format(_CODING_LINE.sub("", text), ".py")[0] in ("percent", "hydrogen")


def _header(path: Path) -> Mapping[str, Any]:
    if not _HEADER.match(text := _text(path)):
        return {}
    from jupytext.formats import read_metadata

    return dict(read_metadata(_CODING_LINE.sub(r"\1", text), path.suffix))


def _config_file(path: Path) -> Path | None:
    """Search as jupytext does, but only in the repository, so that every clone finds the same."""
    for folder in path.absolute().parents:
        for file in (folder / name for name in _CONFIG_FILES):
            if file.is_file():
                return file
        if (file := folder / "pyproject.toml").is_file() and re.search(
            rb"^\s*\[*\s*tool\.jupytext\b", file.read_bytes(), re.MULTILINE
        ):
            return file
        if (folder / ".git").exists():
            break
    return None


def _config(path: Path) -> Any:
    from jupytext.config import load_jupytext_configuration_file

    file = _config_file(path)
    with _reading(file or path):
        return file and load_jupytext_configuration_file(str(file))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (UbunyeError, FileNotFoundError):
        raise
    except UnicodeError:
        raise UbunyeError(f"{path} is not UTF-8. Save it as that.") from None
    except SyntaxError as error:
        where = f"{path}, line {error.lineno}" if error.lineno else path
        raise UbunyeError(f"{where} is not Python: {error.msg}. Correct it.") from None
    except Exception as error:  # jupytext lets through whatever YAML or its own parsing raises
        problem = " ".join(str(error).split()).rstrip(".")
        raise UbunyeError(f"{path} cannot be read: {problem}. Correct it.") from None
