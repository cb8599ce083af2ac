import csv
import io
import logging
import socket
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pkgutil import resolve_name
from types import GeneratorType

import numpy as np
import pandas as pd
import pytest

from ubunye_core.plugins.registry import adapters, is_handle


def kind_of(cls):
    return next(adapter.kind for adapter in adapters() if adapter.recognises(cls))


def named(name):
    pytest.importorskip(name.partition(":")[0])
    return resolve_name(name)


def test_code_and_iterators_are_handles():
    code = [pd, len, int, np.log, np.mean, [].append, lambda: 1, lru_cache(len), list[int]]
    others = [iter([]), zip(strict=True), csv.reader([]), threading.Lock(), logging.getLogger()]
    assert [value for value in code + others if not is_handle(value)] == []


def test_the_standard_librarys_open_things_are_handles():
    classes = [GeneratorType, io.TextIOWrapper, socket.socket, sqlite3.Connection, sqlite3.Cursor]
    classes += [ThreadPoolExecutor, tempfile.TemporaryDirectory, threading.Thread, csv.DictReader]
    assert [cls for cls in classes if kind_of(cls) != "handle"] == []


@pytest.mark.parametrize(
    "name",
    [
        *("pandas:ExcelWriter", "pandas:ExcelFile", "tqdm:tqdm", "ipywidgets:IntSlider"),
        *("sqlalchemy:Engine", "sqlalchemy:Connection", "sqlalchemy.orm:Session"),
        *("duckdb:DuckDBPyConnection", "requests:Session", "botocore.client:BaseClient"),
        *("pyspark.sql:SparkSession", "fsspec:AbstractFileSystem", "psycopg:Connection"),
    ],
)
def test_a_librarys_handle_is_known_by_its_class(name):
    cls = named(name)
    assert kind_of(cls) == kind_of(type("Mine", (cls,), {"__module__": __name__})) == "handle"


@pytest.mark.parametrize("name", ["scipy.spatial:ConvexHull", "PIL.Image:Image", "xarray:Dataset"])
def test_data_that_can_be_closed_is_no_handle(name):
    assert kind_of(named(name)) != "handle"


def test_a_users_own_class_is_no_handle_whatever_it_is_called_or_does():
    class Session(Iterator):
        def __next__(self): ...
        def __enter__(self): ...
        def __call__(self): ...
        def close(self): ...

    assert kind_of(Session) == "object"
