"""The integration: a library's reading and writing calls, declared once as data.

The recorder patches the calls that are recorded. Inference finds the others in the code, and the
gate's guard checks those that are native.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from ubunye_core.runtime.patching import Hook

# `read` and `write` are given a path, and `open` a path and a mode. `modify` changes data in any
# other way, `request` asks a service, and `configure` sets up a later call.
Access = Literal["read", "write", "open", "modify", "request", "configure"]

# For `in_code`: a method of any object; a function, however it was imported.
ANY_METHOD, ANY_FUNCTION = r"\.({names})$", r"\b({names})$"


class Calls(NamedTuple):
    """Some functions of one module, or some methods of one class."""

    access: Access
    # `module` or `module:Class`.
    owner: str
    # A regular expression for the whole name.
    names: str
    # What they read and write becomes the run's inputs and outputs.
    is_recorded: bool = True
    # They do not go through Python's `open`, so the guard must check them itself.
    is_native: bool = False
    # How code shows such a call that is not recorded: a regular expression for the callee's dotted
    # name, whose first group is what the receipt calls it.
    in_code: str = ""

    @property
    def module(self) -> str:
        return self.owner.partition(":")[0]


def unrecorded(access: Access, owner: str, names: str, in_code: str = "") -> Calls:
    """Declare native calls that a receipt does not cover."""
    return Calls(access, owner, names, is_recorded=False, is_native=True, in_code=in_code)


@dataclass(frozen=True)
class Integration:
    # The name of its top-level module.
    library: str
    calls: Sequence[Calls] = ()
    # The class that records the calls, as `module:Class`. It is imported at the first call.
    listener: str = "ubunye_core.runtime.file_listener:FileListener"
    # Wraps each call in place of that listener, whoever makes the call.
    hook: "Hook | None" = None
    # Says whether a run that may use the library must be refused if its calls cannot be watched.
    is_required: Callable[[], bool] = lambda: False
    # The modules that only pass a user's call on, as decorators do. Default: the whole library.
    wrappers: tuple[str, ...] = ()
    # For a library that platforms ship with no installer: modules that tell it, and the packages
    # that come with it, from a user's package of the same name.
    known_by: Collection[str] = ()
    # A regular expression for the parts of the library that compute only from their arguments.
    pure: str = ""
    # Objects through which data is read, and those of their attributes that hide no read.
    session_classes: Collection[str] = ()
    session_attributes: Collection[str] = ()
    # Objects whose every read is recorded, so that code which uses one has nothing untracked.
    watched_classes: Collection[str] = ()
    # Its magics whose every read is recorded. The names in their text may be variables.
    magics: Collection[str] = ()
    # Gives the text of one of the library's plain values, so that it can be a parameter.
    literal: Callable[[Any], str | None] | None = None
