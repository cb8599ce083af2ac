"""Changing the words of a whole document, as when real names are put in for pseudonyms."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.documents.routes import Route


def reworded(document: Document, change: Callable[[str], str]) -> Document:
    """Apply `change` to every text in a document, except in the routes that links send back."""

    def walk(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        if isinstance(part, list | tuple):
            return tuple(map(walk, part))
        if isinstance(part, Mapping):
            return {key: walk(value) for key, value in part.items()}
        if is_dataclass(part) and not isinstance(part, Route | type):
            return replace(part, **{f.name: walk(getattr(part, f.name)) for f in fields(part)})
        return part

    return list(map(walk, document))
