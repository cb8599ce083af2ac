"""Which line of the user's code shows or writes something.

With these the gate tells a `print` that was added from an old one that now prints.
"""

import linecache
import sys
from collections.abc import Iterable
from types import FrameType

from xxhash import xxh32_hexdigest

from ubunye_core.inference.origins import is_users_file


def users_frame(frame: FrameType | None) -> FrameType | None:
    """Return the innermost frame of the user's own code, from this one outwards."""
    while frame and not is_users_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def site_of(frame: FrameType | None) -> str | None:
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno) if frame else ""
    return site_of_line(line) if line.strip() else None


def current_site() -> str | None:
    """Return the digest of the user's line that this thread is running."""
    return site_of(users_frame(sys._getframe(1)))


def sites_in(sources: Iterable[str]) -> str:
    """Return the digest of each line of code, sorted, with spaces between."""
    lines = (line for source in sources for line in source.splitlines())
    return " ".join(
        sorted(site_of_line(line) for line in lines if line.strip()[:1] not in ("", "#"))
    )


def site_of_line(line: str) -> str:
    # So short that no secret in the line can be guessed from it.
    code = "".join(line.partition("  #")[0].replace("'", '"').split())
    return xxh32_hexdigest(code.encode(errors="replace"))[:4]
