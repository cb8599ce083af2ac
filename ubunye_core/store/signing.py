"""Signing pickles with a key of this user's, so that a store from elsewhere can never run code."""

import hmac
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ubunye_core.store.atomic import scratch_name, write_atomically

TRUST_VARIABLE = "UBUNYE_TRUST_PICKLES"
_KEY_BYTES = 32


def signature(data: bytes) -> str:
    """Raises OSError if there is no key, and none can be made."""
    return hmac.new(_key(_key_file()), data, "sha256").hexdigest()


def is_signed(data: bytes, claimed: str) -> bool:
    with suppress(OSError):
        return hmac.compare_digest(signature(data).encode(), claimed.encode())
    return False


def key_id() -> str:
    """Return a name for this user's key, or nothing if there can be none."""
    with suppress(OSError):
        return signature(b"")[:16]
    return ""


def _key_file() -> Path:
    import platformdirs

    return platformdirs.user_data_path("ubunye-nb") / "signing-key"


@lru_cache(maxsize=8)
def _key(path: Path) -> bytes:
    if not path.exists():
        write_atomically(new := path.with_name(scratch_name()), os.urandom(_KEY_BYTES), 0o600)
        try:
            # Of two kernels that make one at once, the first wins.
            with suppress(FileExistsError):
                os.link(new, path)
        finally:
            new.unlink()
    if len(key := path.read_bytes()) != _KEY_BYTES:
        raise OSError(f"{path} is damaged")
    return key
