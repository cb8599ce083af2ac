"""Arrow's file systems and files, whose native code raises none of Python's audit events."""

from typing import Any

from .bounds import Bounds
from .calls import Arguments, before, first_of
from .declared import WRITING_MODE, check_target, is_local
from .stale import check_object, check_read

_ARROW_WRITES = ("create_dir", "delete_dir", "delete_dir_contents", "delete_file")
_ARROW_READS = ("open_input_file", "open_input_stream", "get_file_info", "copy_file")
_ARROW_STREAMS = ("open_output_stream", "open_append_stream")


def patch_file_systems(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        system, path = arguments[0], str(first_of(arguments, "dest", 2, "path", 1))
        # One made from fsspec sends its requests through Python.
        if system.type_name.startswith("py::"):
            return
        if not is_local(system):
            bounds.refuse(path)
        bounds.check(getattr(system, "base_path", "") + path)

    def check_first(arguments: Arguments) -> None:
        check({0: arguments[0], 1: first_of(arguments, "path", "src", 1)})

    def check_source(arguments: Arguments) -> None:
        system, given = arguments[0], first_of(arguments, "path", "paths_or_selector", "src", 1)
        if system.type_name.startswith("py::"):
            return
        for one in given if isinstance(given, list | tuple) else [given]:
            path = getattr(system, "base_path", "") + str(getattr(one, "base_dir", one))
            (check_read if is_local(system) else check_object)(bounds, path)

    before(module.FileSystem, _ARROW_READS, check_source)
    before(module.FileSystem, [*_ARROW_WRITES, *_ARROW_STREAMS, "move"], check_first)
    before(module.FileSystem, ["copy_file", "move"], check)


def patch_copies(module: Any, bounds: Bounds) -> None:
    def check(arguments: Arguments) -> None:
        system = arguments.get("destination_filesystem")
        check_target(bounds, {"path": arguments["destination"], "filesystem": system})

    before(module, ["copy_files"], check)


def patch_files(module: Any, bounds: Bounds) -> None:
    """Replace `OSFile` with a subclass, as a native class's constructor cannot be patched."""
    if bounds.settings.is_sandboxed:
        return

    class OSFile(module.OSFile):  # type: ignore[misc]
        def __new__(cls, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if WRITING_MODE.search(mode):
                bounds.check(path)
            return super().__new__(cls, path, mode, *args, **kwargs)

    module.OSFile = OSFile
    for writer in (module.RecordBatchFileWriter, module.RecordBatchStreamWriter):
        before(writer, ["__init__"], lambda arguments: bounds.check(arguments["sink"]))
