"""The interpreter and the libraries that a task ran with."""

import logging
import platform
import sys
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

import tzlocal

from ubunye_core._version import __version__
from ubunye_core.model.receipt import Environment

# Listed whether or not they are imported yet, so that the order of cells cannot move the hash.
_ALWAYS = ("numpy", "pandas", "pyarrow")


def describe_environment(libraries: Iterable[str], identity: Mapping[str, str]) -> Environment:
    """Describe Python and the packages of `libraries`, the modules that the task reaches."""
    packages = {"ubunye-nb": __version__}
    for module in {*_ALWAYS, *libraries} - sys.stdlib_module_names - {"ubunye_core", "ubunye_nb"}:
        packages.update(_distributions(module))
    return Environment(
        python=platform.python_version(),
        implementation=platform.python_implementation(),
        platform=sys.platform,
        machine=platform.machine(),
        packages=dict(sorted(packages.items())),
        identity=dict(identity),
    )


@cache
def time_zone() -> str | None:
    # Its complaints about the machine's set-up would appear in the user's cell.
    logging.getLogger("tzlocal").addHandler(logging.NullHandler())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return tzlocal.get_localzone_name()
    except (LookupError, ValueError):  # the machine's settings contradict each other
        return None


@cache
def _distributions(module: str) -> dict[str, str]:
    """Return the module's packages and versions. An upgrade does not change a running process."""
    try:
        found = [metadata.distribution(module)]
    except metadata.PackageNotFoundError:
        # Slow, and needed only where the names differ, as with sklearn and scikit-learn.
        found = list(map(metadata.distribution, metadata.packages_distributions().get(module, ())))
    loaded = getattr(sys.modules.get(module), "__dict__", {})
    file, version = loaded.get("__file__"), loaded.get("__version__")
    # A copy such as $SPARK_HOME's has no distribution, and may hide one that is installed.
    if file and isinstance(version, str) and not any(_holds(one, file) for one in found):
        return {module.lower(): version}
    return {distribution.name.lower(): distribution.version for distribution in found}


def _holds(distribution: metadata.Distribution, file: str) -> bool:
    folder = Path(str(distribution.locate_file("")))
    return Path(file).absolute().is_relative_to(folder.absolute())
