"""Which classes are handles: ways to reach data or to run code, and not results themselves."""

import re
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

from ubunye_core.adapters.values.classes import by_class, definer, is_users, lineage

CODE = (type, FunctionType, BuiltinFunctionType, MethodType, partial, ModuleType)
_COMPILED_CODE = re.compile(
    r"\w+\.(_ArrayFunctionDispatcher|_lru_cache_wrapper|cython_function_or_method|ufunc"
    r"|fused_cython_function|(class)?method_descriptor|wrapper_descriptor|method-wrapper"
    r"|staticmethod|classmethod|property|_BaseGenericAlias|GenericAlias|UnionType|TypeVar"
    r"|_SpecialForm)|numba\.Dispatcher|numpy\.vectorize"
)
# No data can be read through these.
_INERT = re.compile(
    r"(_?thread(ing)?|logging|loguru|structlog|_?weakref|_?contextvars|filelock|tempfile(?=\.Tem))"
    r"\.\w+|(asyncio|multiprocessing)\.\w*(Lock|Event|Semaphore|Condition)|tqdm\.\w+"
    r"|rich\.(Console|Progress)|concurrent\.Executor|multiprocessing\.Pool|joblib\.(Parallel|Memory)"
    r"|builtins\.(traceback|frame|code)|IPython\.(DisplayHandle|CapturedIO)"
    r"|pandas\.ExcelWriter|sqlalchemy\.(ClassManager|MetaData|registry)"
)
# A library's class with one of these holds something open, or gives its items only once.
_OPEN = ["__next__", "__anext__", "__await__", "__enter__", "__aenter__"]
_OPEN += ["dispose", "shutdown", "disconnect"]
_CONNECTED = re.compile(
    r"\w+\.\w*(Client|Connection|Cursor|Session|FileSystem|Queue|ServiceResource)"
    r"|ipywidgets\.Widget|shelve\.Shelf"
    r"|concurrent\.Future|sqlalchemy\.(sessionmaker|scoped_session|Inspector|Result|Pool)"
    r"|IPython\.InteractiveShell|os\._Environ|_?csv\.(writer|Writer|DictWriter)|argparse\.\w+Parser"
    r"|pyspark\.(DataFrameReader|DataFrameWriter|Catalog|RuntimeConfig|Builder)"
)
# Whatever else it has, a class with one of these is a model or holds data.
_RESULT = ("fit", "predict", "forward", "__array__", "__array_interface__", "__geo_interface__")
# These only say which methods a subclass must write.
_INTERFACES = ("abc", "collections.abc", "contextlib", "typing")


@by_class
def is_code(cls: type) -> bool:
    return issubclass(cls, CODE) or any(map(_COMPILED_CODE.fullmatch, _library_names(cls)))


@by_class
def is_inert(cls: type) -> bool:
    # A bare `object()` is a marker.
    return cls is object or any(map(_INERT.fullmatch, _library_names(cls)))


def is_handle_class(cls: type) -> bool:
    if is_code(cls):
        return True
    if any(definer(cls, name) for name in _RESULT):
        return False
    bases = [base for base in cls.__mro__ if not is_users(base)]
    own = bases if bases[0] is cls else [b for b in bases if b.__module__ not in _INTERFACES]
    is_open = any(name in vars(base) for base in own for name in _OPEN)
    return is_open or is_inert(cls) or any(map(_CONNECTED.fullmatch, _library_names(cls)))


def _library_names(cls: type) -> list[str]:
    return [
        name for name, base in zip(lineage(cls), cls.__mro__, strict=True) if not is_users(base)
    ]
