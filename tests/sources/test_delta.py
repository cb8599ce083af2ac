"""Delta sources and targets with pandas, and no Java."""

import deltalake
import pytest

TYPED = """
typed = pd.DataFrame({
    "n": pd.array([2**55 + 1, None], "Int64"), "small": pd.array([1, 200], "uint8"), "state": pd.Categorical(["a", "b"]),
    "at": pd.to_datetime(["2026-01-01 10:00:00.000001", None]).as_unit("ns"),
    "zoned": pd.date_range("2026-01-01", periods=2, tz="Asia/Tokyo"), "tags": [["x"], []], "nothing": None,
}).set_index("state")
"""


def test_a_frame_reads_back_with_its_hash(kernel):
    kernel.task(TYPED, "t --out typed=lake/t.delta#partitionBy=state")
    written = kernel.dataset("outputs", "typed")
    kernel.task("pass", "u --in back=lake/t.delta")
    read = kernel.dataset("inputs", "back")
    for dataset in (read, written):
        assert dataset["format"] == "delta"
        assert dataset["location"] == "lake/t.delta"
    assert read["data_hash"] == written["data_hash"]
    assert read["source_version"] == written["source_version"]
    assert written["source_version"] == {"kind": "delta", "version": 0}


def test_modes_and_versions(kernel):
    def rows(options=""):
        kernel.task("pass", f"read --in back=t{options}")
        return kernel.dataset("inputs", "back")["row_count"]

    kernel.task("pass", "t --out src=t#format=delta")
    kernel.task("pass", "t --out src=t#mode=append")
    kernel.task("src = src[:1]", "t --out src=t#mode=ignore")
    assert "exists" in kernel.run("%%ubunye_task t --out src=t#mode=error\npass").evalue
    assert rows() == 8
    kernel.task("pass", "t --out src=t")
    assert rows() == 1
    assert rows("#versionAsOf=0") == 4
    assert rows("#timestampAsOf=2999-01-01") == 1
    for options in ("versionAsOf=9", "versionAsOf=x", "timestampAsOf=2001-01-01"):
        assert (
            "Its newest is 2"
            in kernel.run(f"%%ubunye_task read --in back=t#{options}\npass").evalue
        )


@pytest.mark.parametrize(
    ("frame", "phrase"),
    [
        ("src.assign(qty=1.5)", "values of column qty"),
        ("src.assign(qty='7')", "values of column qty"),
        ("src.assign(more=1)", "columns differ in more"),
    ],
)
def test_a_frame_that_the_table_would_alter_is_refused_until_the_schema_may_change(
    kernel, frame, phrase
):
    kernel.task("pass", "t --out src=t.delta")
    assert phrase in kernel.run(f"%%ubunye_task t --out out=t.delta\nout = {frame}").evalue
    assert deltalake.DeltaTable(kernel.folder / "t.delta").version() == 0
    kernel.task(f"out = {frame}", "t --out out=t.delta#overwriteSchema=true")
    written = kernel.dataset("outputs", "out")["data_hash"]
    kernel.task("pass", "u --in back=t.delta")
    assert kernel.dataset("inputs", "back")["data_hash"] == written


@pytest.mark.parametrize(
    ("line", "body", "phrase"),
    [
        ("--out out=t.delta", "out = pd.DataFrame({'at': [pd.Timestamp(1)]})", "microseconds"),
        ("--out src=.#format=delta", "pass", "something other than a Delta table"),
        ("--in a=gone.delta", "pass", "not a Delta table"),
        ("--in a=t.delta#versionAsof=1", "pass", "Did you mean versionAsOf?"),
        ("--in a=orders#format=hive", "pass", "no session is running"),
    ],
)
def test_a_wrong_place_or_value_is_named(kernel, line, body, phrase):
    ran = kernel.run(f"%%ubunye_task t {line}\n{body}")
    assert phrase in ran.evalue
    assert not (kernel.folder / "t.delta").exists()


def test_a_time_before_the_oldest_surviving_version_is_an_error(kernel):
    for _ in range(3):
        kernel.task("pass", "t --out src=t.delta")
    kernel.ok(
        "import deltalake, os\ntable = deltalake.DeltaTable('t.delta'); table.create_checkpoint()\n"
        "first = pd.Timestamp([*table.history()][-1]['timestamp'] + 1, unit='ms').isoformat()\n"
        "for n in (0, 1): os.remove(f't.delta/_delta_log/{n:020}.json')"
    )
    for moment in (kernel.value("first"), "2001-01-01"):
        ran = kernel.run(f"%%ubunye_task read --in back=t.delta#timestampAsOf={moment}\npass")
        assert "it has no such version" in ran.evalue
    kernel.task("pass", "read --in back=t.delta#timestampAsOf=2999-01-01")
    assert kernel.dataset("inputs", "back")["source_version"]["version"] == 2
