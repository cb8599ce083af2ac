"""Whether code is the user's own or a library's, and whether a library call can see outside."""

import os
import re
import sys
import sysconfig
from functools import lru_cache

# The pandas functions that `tasks.watching` sees. Any other way to read a file is untracked.
WATCHED_READERS = {
    "read_csv": "csv",
    "read_table": "tsv",
    "read_fwf": "fwf",
    "read_json": "json",
    "read_parquet": "parquet",
    "read_feather": "feather",
    "read_orc": "orc",
    "read_excel": "excel",
    "read_pickle": "pickle",
    "read_stata": "stata",
    "read_sas": "sas",
    "read_spss": "spss",
    "read_hdf": "hdf",
    "read_xml": "xml",
    "read_html": "html",
}

# Libraries that compute from their arguments, the clock or chance, but for their readers.
_SELF_CONTAINED = re.compile(
    r"_?(abc|altair|asyncio|base64|bisect|builtins|calendar|collections|contextlib|copy|dataclasses"
    r"|datetime|dateutil|decimal|enum|fractions|functools|hashlib|heapq|io|IPython\.(core\.)?display"
    r"(_functions)?|itertools|json|logging|math|matplotlib|numbers|numpy|operator|pandas|pathlib"
    r"|plotly|polars|pprint|pyarrow|pytz|random|re|scipy|seaborn|sklearn|statistics|statsmodels"
    r"|pyspark\.sql\.((connect\.)?(functions|window)|types|Row|Window)"
    r"|string|textwrap|time|tqdm|types|typing|ubunye_core|unicodedata|uuid|warnings|zoneinfo"
    r"|(os\.|posix|nt)path\.(join|basename|dirname|split|splitext))(\.|$)"
)
_READER = re.compile(
    r"\.((read|scan|load|fetch|open)(_\w+)?|loadtxt|loadmat|imread|fromfile|genfromtxt|memmap"
    r"|datasets?|ExcelFile|HDFStore|ParquetFile|input|exec|globals|locals|vars|__import__)(\.|$)"
    r"|^builtins\.eval$"
)


# What a Spark session is asked for, where `tasks.watching` sees it or nothing comes from outside.
WATCHED_SESSION = ("read", "table", "sql", "createDataFrame", "range")


def sees_outside(dotted_name: str) -> bool:
    """Whether this library object can bring in data that no receipt accounts for."""
    if dotted_name.startswith("pandas.") and dotted_name.rpartition(".")[2] in WATCHED_READERS:
        return False
    if dotted_name.startswith("ubunye_core."):
        return False
    if dotted_name == "json.load":  # it is the `open` that matters
        return False
    return not _SELF_CONTAINED.match(dotted_name) or bool(_READER.search(dotted_name))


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
