"""The digest of a file's content, without the times, ids and versions that its writer put in."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from xxhash import xxh3_128

from ubunye_core.hashing.result import UnhashableError
from ubunye_core.sources.disk import DiskFile

# Past this, a file is not unpacked or searched, and counts by its bytes.
LARGEST_OPENED_MB = 64

_Parts = Iterable[bytes]
_HEAD_BYTES, _BLOCK_BYTES = 4096, 1 << 20
# An Office file's dates and program, and PyTorch's random id.
_ZIP_METADATA = re.compile(r"docProps/(core|app)\.xml|meta\.xml|.*/\.data/serialization_id")
_PNG_METADATA = re.compile(rb"tIME|(tEXt|zTXt|iTXt)(Software|Creation Time|date:\w+)\0")
_PRINT_METADATA = re.compile(
    rb"/(CreationDate|ModDate|Producer|Creator) ?\((?:\\.|[^\\)])*\)|/ID ?\[[^\]]*\]"
    rb"|%%(CreationDate|Creator):.*|\nxref\s[\d\sfn]*|startxref\s+\d+"
)
_MARKUP_METADATA = re.compile(rb"(?s)<metadata>.*?</metadata>|<!-- (Created|Generated) .*?-->")
# The random ids of Plotly, Altair, matplotlib and a pandas Styler.
_RANDOM_ID = re.compile(
    rb"""(?:id=["']|class=["']|#|Id\(["']|newPlot\(\s{0,99}["'])"""
    rb"([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|altair-viz-[\da-f]{32}"
    rb"|(?:[pmhC]|image|C[\da-f]+_[\da-f]+_)[\da-f]{10}\b|T_[\da-f]{5})"
)
_MOST_IDS = 1000


def content_digest(file: DiskFile) -> str:
    """Raises OSError or UnhashableError."""
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
        if head.startswith(b"\x89HDF") and b"PYTABLES" in head:
            raise UnhashableError("PyTables puts times all through its files")
        for start, parts, is_read_whole in _FORMATS:
            is_too_large = is_read_whole and file.size > LARGEST_OPENED_MB << 20
            if re.match(start, head, re.DOTALL) and not is_too_large:
                stream.seek(file.start)
                with suppress(ValueError, EOFError, OSError, *_DAMAGED):
                    return _digest(parts(stream))
                break
        stream.seek(file.start)
        return _digest(_blocks(stream))


def _digest(parts: _Parts) -> str:
    tag = xxh3_128()
    for part in parts:
        tag.update(part)
    return tag.hexdigest()


def _blocks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(stream.read, _BLOCK_BYTES), b"")


def _zip(stream: IO[bytes]) -> _Parts:
    # The directory has each member's checksum, so nothing need be unpacked.
    members = zipfile.ZipFile(stream).infolist()
    kept = (m for m in members if not _ZIP_METADATA.fullmatch(m.filename))
    return sorted(ascii((m.filename, m.file_size, m.CRC)).encode() for m in kept)


def _tar(stream: IO[bytes]) -> _Parts:
    found = []
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            inner = archive.extractfile(member) if member.isfile() else None
            content = _digest(_blocks(inner)) if inner else member.linkname
            found.append(ascii((member.name, content)).encode())
    return sorted(found)


def _compressed(stream: IO[bytes]) -> _Parts:
    start = stream.tell()
    with suppress(tarfile.TarError):
        if members := _tar(stream):  # a run of zeros is an empty archive too
            return members
    stream.seek(start)
    is_gzip = stream.read(2) == b"\x1f\x8b"
    stream.seek(start)
    return _blocks(gzip.GzipFile(fileobj=stream) if is_gzip else stream)


def _png(stream: IO[bytes]) -> _Parts:
    yield stream.read(8)
    while size := stream.read(4):
        chunk = stream.read(min(int.from_bytes(size, "big"), LARGEST_OPENED_MB << 20) + 8)
        if not _PNG_METADATA.match(chunk):
            yield chunk


def _markup(stream: IO[bytes]) -> _Parts:
    text = _MARKUP_METADATA.sub(b"", stream.read())
    if ids := list(dict.fromkeys(_RANDOM_ID.findall(text)))[:_MOST_IDS]:
        numbers = {name: b"\0%d" % number for number, name in enumerate(ids)}
        text = re.sub(b"|".join(ids), lambda found: numbers[found[0]], text)
    return [text]


def _parquet(stream: IO[bytes]) -> _Parts:
    import pyarrow.parquet

    stream.seek(-8, io.SEEK_END)
    footer_bytes = int.from_bytes(stream.read(4), "little")
    left = stream.tell() - 4 - footer_bytes
    schema = pyarrow.parquet.read_schema(stream)
    yield ascii([(field.name, str(field.type)) for field in schema]).encode()
    stream.seek(0)
    while left > 0 and (block := stream.read(min(left, _BLOCK_BYTES))):
        left -= len(block)
        yield block


def _after(header_bytes: int, stream: IO[bytes]) -> _Parts:
    stream.read(header_bytes)
    return _blocks(stream)


_DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, NotImplementedError)
# How a file starts, what counts of it, and whether that takes reading or unpacking it whole.
_FORMATS: list[tuple[bytes, Callable[[IO[bytes]], _Parts], bool]] = [
    (rb"PK\x03\x04", _zip, False),
    (rb"\x1f\x8b|BZh\d|\xfd7zXZ", _compressed, True),
    (rb"\x1f\x8b", partial(_after, 8), False),
    (rb".{257}ustar", _tar, False),
    (rb"\x89PNG", _png, True),
    (rb"%PDF-|%!PS", lambda stream: [_PRINT_METADATA.sub(b"", stream.read())], True),
    (rb"(?i:\s*<(\?xml|svg|!doctype|html|div|style))", _markup, True),
    (rb"PAR1", _parquet, False),
    (rb"MATLAB 5\.0", partial(_after, 116), False),
    # A shapefile's table, which starts with the day on which it was written.
    (rb"\x03[\x50-\xff][\x01-\x0c][\x01-\x1f].{8}\0{16}", partial(_after, 4), False),
]
