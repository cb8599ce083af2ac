"""Whether code is the user's own or a library's, and whether a library call can see outside."""

import os
import re
import sys
import sysconfig
from functools import lru_cache

from ubunye_core.inference.libraries import is_library_file
from ubunye_core.plugins.registry import integrations

# Apart from their readers, these libraries use only their arguments, the clock and chance, and
# the files and environment variables that a run records.
_SELF_CONTAINED = re.compile(
    r"_?(abc|altair|asyncio|base64|bisect|builtins|bz2|calendar|cloudpickle|codecs|collections"
    r"|configparser|contextlib|copy|csv|dataclasses|datetime|dateutil|decimal|dill|enum|fractions"
    r"|functools|gzip|hashlib|heapq|io|IPython\.(core\.)?display(_functions)?|itertools|joblib|json"
    r"|lightgbm|logging|lzma|math|matplotlib|mpl_toolkits|numbers|openpyxl|operator|pathlib|patsy"
    r"|pickle|PIL|plotly|pprint|pytz|random|re|scipy|seaborn|shapely|sklearn|statistics|statsmodels"
    r"|string|struct|tarfile|tempfile|textwrap|time|tomllib|tqdm|types|typing|ubunye_core"
    r"|unicodedata|uuid|warnings|xarray|xgboost|xlsxwriter|yaml|zipfile|zlib|zoneinfo"
    r"|concurrent\.futures\.(thread|_base|ThreadPoolExecutor|as_completed|wait)|threading"
    r"|shutil\.(copy|copy2|copyfile|copyfileobj|move|rmtree|unpack_archive)"
    r"|(os|posix|nt)\.(environ|getenv|makedirs|mkdir|remove|unlink|rmdir|rename|replace|fdopen"
    r"|fsync|close|fspath|getcwd|sep|linesep|PathLike)"
    r"|(os\.|posix|nt)path\.(join|basename|dirname|split|splitext|abspath|normpath|relpath"
    r"|expanduser|expandvars|isabs|sep))(\.|$)"
)
_READER = re.compile(
    r"\.((read|scan|fetch|load|open)_\w+|mmread|datasets?|HDFStore|OSFile|Memory|Parallel"
    r"|input|exec|globals|locals|vars|__import__)(\.|$)|^builtins\.eval$"
    r"|^pyarrow\.(_?fs|flight|lib\.(memory_map|input_stream))(\.|$)"
)
# These look like readers, and give only what comes with the library or is made from arguments.
_BUNDLED = re.compile(
    r"sklearn\.datasets(\._\w+)?\.(make_\w+|load_(?!files)\w+)"
    r"|statsmodels\.(api\.)?datasets\.\w+(\.data)?\.load(_pandas)?"
    r"|(openpyxl|yaml)\.[\w.]*load_\w+|matplotlib\.[\w.]*read_\w+"
)


@lru_cache(maxsize=4096)
def sees_outside(dotted_name: str) -> bool:
    """Return whether this library object can bring in data that no receipt accounts for."""
    library, name = dotted_name.partition(".")[0], dotted_name.rpartition(".")[2]
    if library == "ubunye_core" or _BUNDLED.match(dotted_name):
        return False
    own = [integration for integration in integrations() if integration.library == library]
    recorded = (c for i in own for c in i.calls if c.is_recorded and c.owner == c.module)
    # Under its own name, a native function was imported before it could be patched.
    is_patched = not dotted_name.startswith(("pyarrow._", "pyarrow.lib."))
    if is_patched and any(re.fullmatch(calls.names, name) for calls in recorded):
        return False
    return not is_self_contained(dotted_name) or bool(_READER.search(dotted_name))


@lru_cache(maxsize=4096)
def is_self_contained(dotted_name: str) -> bool:
    library = dotted_name.partition(".")[0]
    pure = (rf"({i.pure})(\.|$)" for i in integrations() if i.library == library and i.pure)
    return any(re.match(pattern, dotted_name) for pattern in (_SELF_CONTAINED.pattern, *pure))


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
    # Cython gives its functions a path that is relative to where they were built.
    return not (is_standard_file(path) or path.endswith((".pyx", ".pxi")) or is_library_file(path))


@lru_cache(maxsize=4096)
def is_standard_file(path: str) -> bool:
    standard = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep
    inside = os.path.realpath(path).startswith(standard) and "site-packages" not in path
    return inside or path.startswith("<frozen")
