"""Whatever our parsers are given, only our own errors come out."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import receipt_file, record

from ubunye_core import UbunyeError
from ubunye_core.receipt import Receipt, UnreadableError
from ubunye_core.recording.context import Context
from ubunye_core.store import Store
from ubunye_core.store.references import Reference
from ubunye_core.store.versions import Tables
from ubunye_core.tasks.config import read_config
from ubunye_core.tasks.templates import Templates
from ubunye_nb.cli import execute
from ubunye_nb.magics.task_line import parse_task_line
from ubunye_nb.views.text import as_text

MANY = settings(max_examples=400)
ODD = [
    "",
    "\0",
    "\ud800",
    "²",
    "٣",
    "9" * 5000,
    "{{ x",
    "{{ 1 / 0 }}",
    "0001-01-01T00:00:00+23:00",
    "9999-12-31T23:59:59-23:00",
]
SCALARS = st.sampled_from([None, True, 0, -1, 2**70, 1e308, -1e308, 0.5, *ODD]) | st.text(
    max_size=5
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("ab", max_size=1), inner, max_size=2)
    ),
    max_leaves=3,
)
CONFIG = """
MODEL: etl
VERSION: "0.1.0"
CONFIG:
  inputs:
    orders: {format: s3, path: a.csv, file_format: csv, options: {header: "true"}}
    old: {format: delta, path: d, options: {versionAsOf: 1}}
    db: {format: jdbc, url: "jdbc:x://h", table: t, user: u, password: p}
  outputs:
    clean: {format: s3, path: out, file_format: parquet, mode: overwrite}
    rejects: {format: hive, db_name: d, tbl_name: t, partitionBy: [a]}
  expectations:
    clean:
      quarantine: rejects
      max_quarantine_rate: 0.05
      rules:
        - unique: [id]
        - {between: {column: n, min: 0, max: 9}, severity: quarantine}
        - {one_of: {column: s, values: [a]}}
        - matches: {column: c, pattern: "^a"}
        - {columns: {id: int64}, extra: allow}
      reconcile:
        - {input: orders, rows: {max_lost: "1%"}, sum: {column: n, tolerance: "0.1%"}}
"""


def made_of(*pieces):
    return st.lists(st.sampled_from([*pieces, *ODD]) | st.text(max_size=2), max_size=8).map("".join)


def places(value):
    """Each container in it, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def mutated(data, document):
    copy = json.loads(json.dumps(document))
    holder, key = data.draw(st.sampled_from(places(copy)))
    holder[key] = data.draw(VALUES)
    return copy


def test_references():
    record()
    tables = Tables.in_store(Store())

    @MANY
    @given(made_of("adults", "adults@", "@", "HEAD", "^", "~", "..", ".", "1", "abcd", "/"))
    def resolves(text):
        with suppress(UbunyeError):
            assert tables.resolve(Reference.parse(text))[0].number == 1

    resolves()


@MANY
@given(
    made_of(
        "t ",
        "t --in a=",
        "t --out a=",
        " --var a=",
        " -dt ",
        " --version ",
        " --config ",
        " --hash ",
        "'",
        '"',
        "#",
        "=",
        "&",
        "a.csv#",
        "sep=",
        "format=delta",
        "jdbc:",
        "s3://[",
        "{{ dt }}",
        "{% ",
        "@HEAD",
        "~/",
    )
)
def test_the_magic_line(line):
    with suppress(UbunyeError):
        assert parse_task_line(line, Context()).spec.name.task


def test_receipts_through_every_command_that_reads_them():
    record()
    second = record(ages=(35,))

    @settings(max_examples=250)
    @given(st.data())
    def reads(data):
        receipt_file(second).write_text(json.dumps(mutated(data, second.to_dict())))
        for words in (
            "gate --max-slowdown 1 --max-row-change 1",
            "lineage list",
            "lineage show",
            "compare",
            "history adults",
            "status",
            "verify",
        ):
            result = execute(words.split())
            assert as_text(result.document).encode() or result.error

    reads()


@MANY
@given(
    st.binary(max_size=40)
    | made_of("{", "}", "[", '"run_id"', ":", "NaN", "1e999").map(
        lambda t: t.encode(errors="replace")
    )
)
def test_bytes_that_are_no_receipt(data):
    with pytest.raises(UnreadableError):
        Receipt.from_json(data)


@MANY
@given(st.data())
def test_configs(data):
    at = data.draw(st.integers(0, len(CONFIG)))
    typed = (
        CONFIG[:at]
        + data.draw(
            made_of(
                "!!set ",
                "!!binary ",
                "!!int ",
                "!!timestamp ",
                "&a ",
                "*a",
                "<<: ",
                "? ",
                "\t",
                "\n",
                "[",
                "- ",
            )
        )
        + CONFIG[at:]
    )
    for text in (typed, yaml.safe_dump(mutated(data, yaml.safe_load(CONFIG)))):
        Path("config.yaml").write_bytes(text.encode(errors="surrogatepass"))
        with suppress(UbunyeError):
            read_config(Path("config.yaml"), Templates({"dt": None})).settings(str)


def test_the_config_that_is_fuzzed_is_a_sound_one():
    Path("config.yaml").write_text(CONFIG)
    assert len(read_config(Path("config.yaml"), Templates({})).expectations["clean"].rules) == 5


@pytest.mark.parametrize(
    ("content", "phrase"),
    [(b"[" * 10**6, "nested more than 64"), (None, "over the limit of 64 MB")],
)
def test_a_receipt_past_a_limit_is_refused(cli, content, phrase):
    with receipt_file(record()).open("wb") as file:
        file.write(content) if content else file.truncate(2**40)
    cli("gate").refused(phrase)
