"""Putting real names back in place of pseudonyms."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ubunye_core.store import Store
from ubunye_nb.ui.documents.document import Document
from ubunye_nb.ui.documents.routes import Route


def with_real_names(document: Document, store: Store) -> Document:
    """Replace pseudonyms everywhere but in routes. Use it only for a view that is never saved."""

    def walk(part: Any) -> Any:
        if isinstance(part, str):
            return store.names.reveal(part)
        if isinstance(part, list | tuple):
            return tuple(map(walk, part))
        if isinstance(part, Mapping):
            return {key: walk(value) for key, value in part.items()}
        if is_dataclass(part) and not isinstance(part, Route | type):
            return replace(part, **{f.name: walk(getattr(part, f.name)) for f in fields(part)})
        return part

    return list(map(walk, document))
