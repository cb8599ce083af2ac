"""The JSON of a baseline's files, laid out so that one change is one line of a diff."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Fields = Mapping[str, Any]

# Keys that change together share a line. Any other key has one of its own.
_TOGETHER = (
    ("task_path", "version", "status", "error", "notebook", "profile", "model", "backend"),
    ("usecase", "package", "task_name", "record_version", "ubunye_nb_format"),
    ("run_id", "started_at", "duration_sec"),
    ("code_parts", "code_hash", "source_hash", "sites"),
    ("variables", "parameters", "settings_hash", "config_hash"),
    ("environment", "environment_hash"),
)
# What a person can read in an input or an output comes before its hashes.
_READABLE = ("name", "about", "row_count", "number", "direction", "kind", "format", "location")


def receipt_text(receipt: Fields) -> str:
    return f"{_object(receipt, '')}\n"


def notebook_text(notebook: str, cells: Sequence[Sequence[Fields]]) -> str:
    """Return a notebook's file, which has a list of entries for each cell."""
    texts = (f"[{', '.join(map(_entry, cell))}]" for cell in cells)
    return f'{{"notebook": {_json(notebook)}, "cells": [{_lines(texts, "")}]}}\n'


def _entry(fields: Fields) -> str:
    return _object(fields, " ") if "outputs" in fields else _json(fields)


def _object(fields: Fields, indent: str) -> str:
    return f"{{{_lines(_members(fields, f'{indent} '), indent)}}}"


def _members(fields: Fields, indent: str) -> Iterator[str]:
    rest = dict(fields)
    if "cell" in rest:
        yield _json({"cell": rest.pop("cell")})[1:-1]
    for keys in _TOGETHER:
        if together := {key: rest.pop(key) for key in keys if key in rest}:
            yield _json(together)[1:-1]
    for key, value in rest.items():
        if value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
            items = ({k: item[k] for k in _READABLE if k in item} | item for item in value)
            yield f"{_json(key)}: [{_lines(map(_json, items), indent)}]"
        else:
            yield _json({key: value})[1:-1]


def _lines(texts: Iterable[str], indent: str) -> str:
    return ",".join(f"\n{indent} {text}" for text in texts) + f"\n{indent}"


def _json(value: object) -> str:
    # A lone surrogate, as in a file's name that is not UTF-8, becomes JSON's own escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
