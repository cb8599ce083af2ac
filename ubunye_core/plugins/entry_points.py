"""Loading what other packages add through entry points."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal, NamedTuple

from ubunye_core.model.logs import log_fault

Group = Literal["ubunye.adapters", "ubunye.integrations", "ubunye.rules"]

# Finding them reads a file of every installed package.
_installed = cache(entry_points)


class Plugins(NamedTuple):
    # By the entry point's name, and in the order of the names.
    loaded: dict[str, Any]
    # The names of those that raised while they were imported.
    broken: list[str]


@cache
def load_plugins(group: Group, expected: type = object) -> Plugins:
    """Import every entry point of the group, once in each process. A class is instantiated."""
    found = Plugins({}, [])
    for entry in sorted(_installed().select(group=group), key=lambda entry: entry.name):
        try:
            plugin = entry.load()
            plugin = plugin() if isinstance(plugin, type) else plugin
            if not isinstance(plugin, expected):
                raise TypeError(f"{entry.value} is no {expected.__name__}")
            found.loaded[entry.name] = plugin
        except (Exception, SystemExit):
            log_fault(f"loading the plugin {entry.name}")
            found.broken.append(entry.name)
    return found
