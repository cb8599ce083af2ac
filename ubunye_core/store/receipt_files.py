"""One receipt's file: reading it, or saying why it cannot be read."""

import re
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Receipt, UnreadableError, parse_time
from ubunye_core.store.history import Damaged
from ubunye_core.store.liveness import with_live_status

LARGEST_RECEIPT_MB = 64

_STARTED_AT = re.compile(rb'"started_at":\s*"([^"]+)"')


def parse_receipt(data: bytes) -> Receipt:
    """Parse a stored receipt. Raises UnreadableError."""
    receipt = Receipt.from_json(data)
    # We always write these. Their defaults would hide a run or its data from the gate.
    for key in ("status", "outputs"):
        if receipt.is_ours and key not in receipt.model_fields_set:
            raise UnreadableError(f"{key}: Field required")
    return receipt


def read_receipt(path: Path) -> Receipt:
    """Read a receipt from anywhere on disk. Raises UbunyeError."""
    try:
        return with_live_status(parse_receipt(file_contents(path)))
    except UnreadableError as error:
        raise UbunyeError(
            f"{path} is not a readable receipt ({error}). Restore it, or export it again."
        ) from None


def read_or_damaged(path: Path) -> Receipt | Damaged:
    data = b""
    try:
        data = file_contents(path)
        return parse_receipt(data)
    except UnreadableError as error:
        damaged = partial(Damaged, str(path), path.name, str(error))
        if started := _STARTED_AT.search(data):
            with suppress(ValueError):
                return damaged(parse_time(started[1].decode()), start_known=True)
        return damaged(_modified(path), start_known=False)


def _modified(path: Path) -> datetime:
    for status in (path.stat, path.lstat):  # a link may lead nowhere
        with suppress(OSError):
            return datetime.fromtimestamp(status().st_mtime, timezone.utc)
    return datetime.now(timezone.utc)


def file_contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_RECEIPT_MB << 20:
            raise UnreadableError(f"it is over the limit of {LARGEST_RECEIPT_MB} MB")
        if path.is_fifo():  # reading it would wait for ever
            raise UnreadableError("it is a pipe")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror) from None
