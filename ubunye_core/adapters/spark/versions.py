"""The version of the files that a Spark frame reads."""

from typing import TYPE_CHECKING

from ubunye_core.adapters.spark.addresses import files_of, literal_path
from ubunye_core.adapters.spark.sessions import functions_for, is_connect
from ubunye_core.model.receipt import SourceVersion
from ubunye_core.sources.versions import FileFacts, files_version, local_facts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def listed_version(frame: "DataFrame", root: str | None) -> SourceVersion | None:
    """Return the version of the frame's files; None if it has none. Raises FileNotFoundError.

    `root` is the path that was read. Without it the caller only wants to know whether anything
    changed, so the files are not read for their content tags.
    """
    uris = files_of(frame)
    if not uris:
        return None
    # A Connect server's disk is not this one, whatever its paths look like.
    if not is_connect(frame) and all(uri.startswith("file:") for uri in uris):
        paths = ["/" + uri.removeprefix("file:").lstrip("/") for uri in uris]
        return files_version(local_facts({_relative(root, p): p for p in paths}, tagged=bool(root)))
    try:
        # Spark opens no file unless its content is selected.
        files = frame.sparkSession.read.load(list(map(literal_path, uris)), "binaryFile")
        modified = functions_for(frame).unix_micros("modificationTime")
        rows = files.select("path", "length", modified).collect()
    except Exception as error:
        if "PATH_NOT_FOUND" in str(error):
            raise FileNotFoundError from None
        raise
    return files_version(
        [FileFacts(_relative(root, path), size, micros / 1e6, None) for path, size, micros in rows]
    )


def _relative(root: str | None, path: str) -> str:
    start = (root or "").removeprefix("file:").removeprefix("//").rstrip("/")
    _, found, rest = path.partition(start) if start else ("", "", "")
    return rest.lstrip("/") if found else path
