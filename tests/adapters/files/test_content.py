"""A file's digest follows its content, and not when or by which version it was written."""

import gzip
import io
import tarfile
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import plotly.graph_objects as go
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from ubunye_core.adapters.files.content import content_digest
from ubunye_core.sources.disk import DiskFile


def digest_of(data):
    Path("file").write_bytes(data)
    return content_digest(DiskFile("file"))


def zipped(file, n, year):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a", (year, 1, 1, 0, 0, 0)), str(n))


def gzipped(file, n, year):
    file.write(gzip.compress(b"%d" % n, mtime=year))


def tarred(file, n, year):
    member = tarfile.TarInfo("a")
    member.size, member.mtime = 1, year
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(b"%d" % n))


def workbook(file, n, year):
    book = openpyxl.Workbook()
    book.active["A1"], book.properties.created = n, datetime(year, 1, 1)
    book.save(file)


def picture(format, key):
    def save(file, n, year):
        figure = Figure((2, 2))
        figure.subplots().scatter([1, 2, 3], [0, n, 4])
        value = datetime(year, 1, 1) if "Date" in key else str(year)
        figure.savefig(file, format=format, metadata={key: value})

    return save


def page(file, n, year):
    file.write(go.Figure(go.Bar(y=[n])).to_html(include_plotlyjs=False).encode())


def styled(file, n, year):
    file.write(pd.DataFrame({"a": [n]}).style.to_html().encode())


def parquet(file, n, year):
    data = pd.DataFrame({"a": [n]}).to_parquet()
    file.write(data.replace(b"parquet-cpp", b"parquet%d" % year))


@pytest.mark.parametrize(
    "write",
    [
        *(zipped, gzipped, tarred, workbook, page, styled, parquet),
        *(picture("png", "Software"), picture("pdf", "CreationDate"), picture("svg", "Date")),
    ],
)
def test_times_ids_and_versions_do_not_count(write):
    files = [io.BytesIO() for _ in range(3)]
    for file, n, year in zip(files, (1, 1, 2), (2020, 2021, 2021), strict=True):
        write(file, n, year)
    first, later, edited = (file.getvalue() for file in files)
    assert first != later
    assert digest_of(first) == digest_of(later) != digest_of(edited)


STARTS = [b"PK\x03\x04", b"\x1f\x8b", b"BZh9", b"\x89PNG", b"%PDF-", b"<svg", b"PAR1", b""]


@given(st.sampled_from(STARTS), st.binary(max_size=40))
def test_a_damaged_file_still_has_a_digest_of_its_own(start, rest):
    assert digest_of(start + rest) != digest_of(start + b"\0" * 41)
