"""Files on disk, and the calls that save a figure or any other value in one."""

from ubunye_core.adapters.files.adapters import FileAdapter, FilesAdapter
from ubunye_core.plugins.integrations import Access, Calls, Integration

NATIVE_LISTENER = f"{__name__}.listeners:NativeListener"
_VALUE_LISTENER = f"{__name__}.listeners:ValueListener"


def native(access: Access, owner: str, names: str) -> Calls:
    """Declare calls that are given a path, and open it without Python."""
    return Calls(access, owner, names, is_native=True)


def _of_values(module: str, *calls: Calls) -> Integration:
    # `module` is the one whose import brings the calls, which may be well after the package's.
    wrappers = (f"{module.partition('.')[0]}.", "seaborn.")
    return Integration(module, calls, _VALUE_LISTENER, wrappers=wrappers)


ADAPTERS = (FileAdapter(), FilesAdapter())
INTEGRATIONS = (
    _of_values("pickle", Calls("write", "pickle", "dump"), Calls("read", "pickle", "load")),
    _of_values(
        "joblib",
        Calls("write", "joblib.numpy_pickle", "dump"),
        Calls("read", "joblib.numpy_pickle", "load"),
    ),
    _of_values("matplotlib.figure", Calls("write", "matplotlib.figure:Figure", "savefig")),
    _of_values(
        "plotly.basedatatypes",
        Calls("write", "plotly.basedatatypes:BaseFigure", "write_(html|json|image)"),
    ),
    _of_values("altair", Calls("write", "altair:TopLevelMixin", "save")),
    # Its workers outlive a call, so only the first starts a process.
    Integration(
        "joblib",
        [Calls("modify", "joblib._parallel_backends:LokyBackend", "configure")],
        NATIVE_LISTENER,
    ),
)
