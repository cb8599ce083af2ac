"""Whether code is the user's own or a library's, and whether a library call can see outside."""

import os
import re
import sys
import sysconfig
from functools import lru_cache

from ubunye_core.plugins.registry import integrations

# Apart from their readers, these libraries use only their arguments, the clock and chance.
_SELF_CONTAINED = re.compile(
    r"_?(abc|altair|asyncio|base64|bisect|builtins|calendar|collections|contextlib|copy|dataclasses"
    r"|datetime|dateutil|decimal|enum|fractions|functools|hashlib|heapq|io|IPython\.(core\.)?display"
    r"(_functions)?|itertools|json|logging|math|matplotlib|numbers|operator|pathlib"
    r"|plotly|pprint|pytz|random|re|scipy|seaborn|sklearn|statistics|statsmodels"
    r"|string|textwrap|time|tqdm|types|typing|ubunye_core|unicodedata|uuid|warnings|zoneinfo"
    r"|(os\.|posix|nt)path\.(join|basename|dirname|split|splitext))(\.|$)"
)
_READER = re.compile(
    r"\.((read|scan|load|fetch|open)(_\w+)?|loadtxt|loadmat|imread|fromfile|genfromtxt|memmap"
    r"|datasets?|ExcelFile|HDFStore|ParquetFile|input|exec|globals|locals|vars|__import__)(\.|$)"
    r"|^builtins\.eval$"
)


@lru_cache(maxsize=4096)
def sees_outside(dotted_name: str) -> bool:
    """Return whether this library object can bring in data that no receipt accounts for."""
    library, name = dotted_name.partition(".")[0], dotted_name.rpartition(".")[2]
    if library == "ubunye_core" or dotted_name == "json.load":  # there, the `open` is what reads
        return False
    own = [integration for integration in integrations() if integration.library == library]
    recorded = (c for i in own for c in i.calls if c.is_recorded and c.owner == c.module)
    if any(re.fullmatch(calls.names, name) for calls in recorded):
        return False
    patterns = [_SELF_CONTAINED.pattern, *(rf"({i.pure})(\.|$)" for i in own if i.pure)]
    return not any(re.match(p, dotted_name) for p in patterns) or bool(_READER.search(dotted_name))


def is_users_module(name: object) -> bool:
    if name == "__main__":
        return True
    module = sys.modules.get(name) if isinstance(name, str) else None
    namespace = getattr(module, "__dict__", {})
    # A folder without __init__.py is a package with a path and no file.
    path = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    return isinstance(path, str) and is_users_file(path)


@lru_cache(maxsize=4096)
def is_users_file(path: str) -> bool:
    parts = os.path.realpath(path).split(os.sep)
    if not {"site-packages", "dist-packages", "ubunye_core", "ubunye_nb"}.isdisjoint(parts[:-1]):
        return False
    return not is_standard_file(path)


@lru_cache(maxsize=4096)
def is_standard_file(path: str) -> bool:
    standard = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep
    inside = os.path.realpath(path).startswith(standard) and "site-packages" not in path
    return inside or path.startswith("<frozen")
