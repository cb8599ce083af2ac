"""Diverting a write outside the scratch folder to a stand-in, if a run will record it."""

import os
import shutil
import sys
from typing import Any

from ubunye_core.runtime.stand_ins import (
    OFFER_EVENT,
    STAND_IN_EVENT,
    TABLE_EVENT,
    Diverted,
    ask,
    diverted,
    note,
    stand_in_for,
    target_at,
    target_of,
)

from .bounds import Bounds, is_optional, is_remote
from .notifying import watch_target
from .stale import as_text, is_read_lazily, unwatched

_LARGEST_COPY = 256 << 20


def answer_recorder(bounds: Bounds) -> None:
    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == STAND_IN_EVENT:
            path, keeps, is_now, answers = args
            with unwatched():
                target = _divertible(bounds, path, keeps)
                if target and (not is_now or _begin(bounds, target, keeps)):
                    answers.append(stand_in_for(target))
        elif event == TABLE_EVENT:
            database, table, answers = args
            is_outside = target_of(database) or not bounds.is_writable(database)
            if is_outside and not bounds.has_lazy_queries:
                note(Diverted("table", database, table))
                answers.append(table)

    sys.addaudithook(audit)
    # An earlier notebook, or the parent of this process, may have diverted some.
    with unwatched():
        for write in diverted():
            if write.kind == "file":
                watch_target(bounds, write.target)


def divert(bounds: Bounds, file: object, keeps: bool = False, how: str = "") -> str | None:
    """Return the path to write instead, or None to leave the write to be allowed or refused.

    The write `keeps` what is there if it appends or edits. `how` is compared with the content.
    """
    with unwatched() as is_outermost:
        if not (is_outermost and (path := as_text(file))):
            return None
        target = _divertible(bounds, path, keeps)
        if not (target and ask(OFFER_EVENT, path, stand_in_for(target), how)):
            return None
        return stand_in_for(target) if _begin(bounds, target, keeps) else None


def divert_empty(bounds: Bounds, file: object, is_folder: bool) -> str | None:
    """Return where to make a folder, or where an empty file now is. It has nothing to compare."""
    with unwatched() as is_outermost:
        if not (is_outermost and (path := as_text(file))) or bounds.is_writable(path):
            return None
        if os.path.lexists(path) or not (target := _divertible(bounds, path, False)):
            return None
        stand_in = stand_in_for(target)
        if not (os.path.exists(stand_in) or ask(OFFER_EVENT, path, None, "")):
            return None
        os.makedirs(os.path.dirname(stand_in), exist_ok=True)
        note(Diverted("empty", target))
        if not is_folder:
            open(stand_in, "ab").close()
        return stand_in


def _divertible(bounds: Bounds, path: str, keeps: bool) -> str | None:
    if (bounds.is_writable(path) and not bounds.is_new_in_home(path)) or is_optional(path):
        return None
    if (target := target_at(path)) is None or is_read_lazily(target):
        return None
    if is_remote(target):
        return None if keeps else target
    # A file of the working tree is also in the copy, where it would keep its old content.
    is_special = os.path.exists(target) and not (os.path.isfile(target) or os.path.isdir(target))
    is_large = keeps and os.path.isfile(target) and os.path.getsize(target) > _LARGEST_COPY
    return None if bounds.in_original(target) or is_special or is_large else target


def _begin(bounds: Bounds, target: str, keeps: bool) -> bool:
    stand_in = stand_in_for(target)
    try:
        os.makedirs(stand_in if os.path.isdir(target) else os.path.dirname(stand_in), exist_ok=True)
        if keeps and os.path.isfile(target) and not os.path.exists(stand_in):
            shutil.copyfile(target, stand_in)
    except OSError:
        return False
    if is_watched := watch_target(bounds, target):
        note(Diverted("file", target))
    return is_watched
