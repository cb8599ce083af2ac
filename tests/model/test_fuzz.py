"""Whatever our parsers are given, only our own errors come out, and damage never passes a gate."""

import json
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import InvalidVersion, Version
from support.commands import CHANGED, receipt_file, record

import ubunye_core
from ubunye_core import UbunyeError
from ubunye_core.engine.config import read_config
from ubunye_core.model.receipt import Receipt, UnreadableError
from ubunye_core.runtime.context import Context
from ubunye_core.sources.templates import Templates
from ubunye_core.store import Store
from ubunye_core.store.references import Reference
from ubunye_core.store.versions import Tables
from ubunye_nb.cli import execute
from ubunye_nb.ipython.task_line import parse_task_line
from ubunye_nb.ui.documents.text import as_text

MANY = settings(max_examples=400)
DELETED = object()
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


def key_paths(value):
    """Return the path of every key and list position in a JSON value, at any depth."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [(key, *rest) for key in keys for rest in [(), *key_paths(value[key])]]


def edited(document, path, value):
    copy = json.loads(json.dumps(document))
    holder = reduce(getitem, path[:-1], copy)
    if value is DELETED:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return copy


def mutated(data, document):
    return edited(document, data.draw(st.sampled_from(key_paths(document))), data.draw(VALUES))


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


def test_no_command_crashes_on_a_damaged_receipt():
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


def record_with_no_cause(ages):
    """Record a run whose output differs for no reason that the receipt can name."""
    with ubunye_core.task("adults") as run:
        run.output("adults", pd.DataFrame({"age": list(ages)}))
    return run.receipt


@pytest.fixture(params=["baseline", "candidate"])
def side(request):
    return request.param


@pytest.fixture(params=["input changed", "no cause"])
def victim(request, side):
    """One of two receipts whose data differ, so that the gate fails."""
    if has_cause := request.param == "input changed":
        runs = [record(), record(ages=CHANGED)]
    else:
        runs = [record_with_no_cause(iter(ages)) for ages in [(34,), (35,)]]
    failed = execute(["gate"])
    assert failed.exit_code == 1
    assert ("cause unknown" not in as_text(failed.document)) == has_cause
    path = receipt_file(runs[side == "candidate"])
    return SimpleNamespace(side=side, has_cause=has_cause, path=path, intact=path.read_bytes())


def may_pass(victim, damaged):
    """Return whether the damage is one of three edits that give a sound receipt of a passing run."""
    try:
        old, new = json.loads(victim.intact), Receipt.from_json(damaged).to_dict()
    except UnreadableError:
        return False
    # The candidate's version is above the baseline's, which declares the change intended.
    if new == old | {"version": new["version"]}:
        low, high = (old, new) if victim.side == "candidate" else (new, old)
        with suppress(InvalidVersion):
            return Version(low["version"] or "") < Version(high["version"] or "")
    # The baseline says that it made nothing, and a new output is only a warning.
    if victim.side == "baseline" and json.loads(damaged) == old | {"outputs": []}:
        return True
    # The receipt disowns its hash, which is only a warning while nothing else has changed.
    return not victim.has_cause and new == edited(old, ("outputs", 0, "source_changed"), True)


def assert_no_false_pass(victim, damaged, label=None):
    victim.path.write_bytes(damaged)
    assert execute(["gate"]).exit_code != 0 or may_pass(victim, damaged), label


def test_no_deleted_null_or_retyped_key_passes_the_gate(victim):
    intact = json.loads(victim.intact)
    for path in key_paths(intact):
        for value in (DELETED, None, True, 0, "x", [], {}):
            damaged = json.dumps(edited(intact, path, value)).encode()
            assert_no_false_pass(victim, damaged, (path, value))


def test_no_cut_flipped_bit_or_odd_value_passes_the_gate(victim):
    intact = victim.intact

    @settings(max_examples=100)
    @given(st.integers(0, len(intact) - 1), st.integers(0, 7), st.data())
    def check(at, bit, data):
        assert_no_false_pass(victim, intact[:at])
        assert_no_false_pass(
            victim, intact[:at] + bytes([intact[at] ^ 1 << bit]) + intact[at + 1 :]
        )
        assert_no_false_pass(victim, json.dumps(mutated(data, json.loads(intact))).encode())

    check()


@pytest.mark.parametrize("backend", ["filesystem", "delta"])
@pytest.mark.parametrize("key", ["status", "outputs"])
def test_a_baseline_that_lost_a_key_is_named_and_not_passed_over(cli, monkeypatch, key, backend):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", backend)
    _, baseline, _ = record(ages=CHANGED), record(), record(ages=CHANGED)
    damaged = json.dumps(edited(baseline.to_dict(), (key,), DELETED)).encode()
    monkeypatch.setattr(Receipt, "to_json", lambda self: damaged)
    Store().receipts.save(baseline)
    cli("gate").refused("is unreadable", f"{key}: Field required")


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
