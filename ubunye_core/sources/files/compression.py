"""Compressing and decompressing a file, as its last extension says."""

import bz2
import gzip
import io
import lzma
import posixpath
import zipfile
from types import ModuleType

from ubunye_core.sources.files.layout import LayoutError
from ubunye_core.sources.files.locations import extensions
from ubunye_core.sources.versions import is_data_file

# Not fsspec's codecs: its gzip depends on what is installed, and its zip reads just the first file.
_MODULES: dict[str, ModuleType] = {"gz": gzip, "bz2": bz2, "xz": lzma}


def unpacked(path: str, data: bytes) -> bytes:
    compression = extensions(path)[1]
    if compression != "zip":
        return bytes(_MODULES[compression].decompress(data)) if compression else data
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [name for name in archive.namelist() if is_data_file(name) and not name.endswith("/")]
    if len(members) != 1:
        raise LayoutError(f"it holds {len(members)} files. Unpack it, and name the folder")
    return archive.read(members[0])


def packed(path: str, data: bytes) -> bytes:
    compression = extensions(path)[1]
    if compression != "zip":
        return bytes(_MODULES[compression].compress(data)) if compression else data
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(posixpath.basename(path)[: -len(".zip")], data)
    return file.getvalue()
