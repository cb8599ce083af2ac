"""Daily runs in a store: the card, the gate, references and `trend`."""

import json
import shutil
from datetime import datetime, time, timezone
from pathlib import Path

import pandas as pd
import pytest
from support.commands import receipt_file
from support.daily import broken, card_of, day, orders, run_on

import ubunye_core
from ubunye_core import read_table
from ubunye_core.model.dates import date_of
from ubunye_core.model.errors import UbunyeError

UNUSUAL = "unusual: country 60% null, usually under 1%; amount is "


@pytest.fixture
def week():
    return [run_on(number) for number in range(7)]


def backdated(receipt, number):
    """Make it a run that started on that day."""
    moment = datetime.combine(day(number), time(12), timezone.utc).isoformat()
    old = receipt.replace(started_at=moment, ended_at=moment, time_zone="UTC")
    receipt_file(receipt).write_bytes(old.to_json())
    return old


def test_a_card_learns_then_is_quiet_and_then_names_what_is_unusual(week):
    assert "2026-03-04 · learning what is usual (2 of 7 dates)" in card_of(week[2])
    quiet = card_of(run_on(7))
    assert quiet.startswith("✓")
    assert "2026-03-09 · as usual" in quiet
    assert "changed" not in quiet
    assert "same" not in quiet
    assert f"{UNUSUAL}100 times its usual level" in card_of(run_on(8, broken(orders(8))))


def test_a_rerun_is_compared_with_its_own_date_and_replaces_it(week):
    for _ in range(8):
        assert UNUSUAL in card_of(run_on(7, broken(orders(7))))
    fixed = card_of(run_on(7))
    assert "as usual" in fixed
    assert "orders changed" in fixed


def test_a_backfill_is_compared_with_later_dates_and_changes_no_earlier_card(week):
    assert "amount is" in card_of(run_on(-1, broken(orders(6))))
    assert "learning what is usual (6 of 7 dates)" in card_of(week[6])


def test_each_value_of_another_variable_has_its_own_series(week):
    north = run_on(7, broken(orders(7)), variables={"region": "north"})
    assert "unusual" not in card_of(north)


@pytest.mark.parametrize(
    ("dt", "zone", "expected"),
    [
        ("20260301", None, "2026-03-01"),
        ("2026-03-01T05", None, "2026-03-01"),
        ("2026-02-30", "UTC", "2026-06-01"),
        (None, "Australia/Sydney", "2026-06-02"),
        (None, "../no/such", "2026-06-01"),
    ],
)
def test_a_runs_date_is_its_dt_or_else_its_local_day(dt, zone, expected):
    run = run_on(0, 1).replace(variables={"dt": dt}, time_zone=zone)
    run = type(run).model_validate(run.to_dict() | {"started_at": "2026-06-01T22:00:00Z"})
    assert str(date_of(run)) == expected


def test_without_dt_a_task_is_daily_once_its_data_has_been_new_for_a_week():
    runs = [backdated(run_on(None, orders(number)), number) for number in range(8)]
    assert "orders changed" in card_of(runs[6])
    assert "as usual" in card_of(runs[7])
    assert "changed" not in card_of(runs[7])
    assert UNUSUAL in card_of(backdated(run_on(None, broken(orders(8))), 8))


def test_without_dt_a_task_on_fixed_data_is_never_daily():
    for number in range(9):
        backdated(run_on(None, orders(0)), number)
    card = card_of(run_on(None, broken(orders(0))))
    assert "orders changed" in card
    assert "usual" not in card


def test_an_edit_on_a_new_date_is_still_a_change(kernel):
    def card(number, body="total = n * rate", rate=2):
        kernel.ok(f"n, rate = {1000 + number}, {rate}")
        return kernel.task(body, f"t -dt {day(number)}").card

    assert not any("cause" in card(number) for number in range(4))
    assert "parameter rate 2 -> 3" in card(4, rate=3)
    assert "cause: code" in card(5, "total = n * rate + 1", rate=3)


def test_an_unmarked_cell_gets_a_card_only_on_an_unusual_day(kernel):
    kernel.ok("from ubunye_core.runtime.context import Context")
    kernel.ok(
        "import unittest.mock as mock; dated = {'mode': 'DEV'}\n"
        "patch = mock.patch.object(Context, 'variables_of', lambda *_: dict(dated)); patch.start();"
    )
    cards = []
    try:
        for number in range(9):
            kernel.ok("%ubunye auto off")
            kernel.ok(f"dated['dt'] = '{day(number)}'")
            (orders if number < 8 else lambda n: broken(orders(n)))(number).to_csv(
                kernel.folder / "o.csv"
            )
            kernel.ok("%ubunye auto on")
            cards.append(
                [c["text/plain"] for c in kernel.ok("orders = pd.read_csv('o.csv')").cards]
            )
    finally:
        kernel.ok("%ubunye auto off")
        kernel.ok("patch.stop()")
    assert cards[:8] == [[]] * 8
    assert UNUSUAL in cards[8][0]


def findings(exited):
    return [(f["status"], f["detail"]) for f in exited.json["findings"] if f["rule"] == "unusual"]


def test_the_gate_warns_and_fails_if_the_policy_asks(week, cli):
    run_on(7)
    assert cli("gate").code == 1  # it has changed, and nothing says that it may
    quiet = cli("gate", "--fail-on-unusual", "--json")
    assert (quiet.code, {f["status"] for f in quiet.json["findings"]}) == (0, {"ok"})
    assert "1 result changed only with the date" in cli("gate", "--fail-on-unusual").out
    run_on(8, broken(orders(8)))
    warned = cli("gate", "--allow-data-change", "--json")
    assert (warned.code, findings(warned)[0]) == (0, ("warn", "country 60% null, usually under 1%"))
    Path("ubunye.toml").write_text("fail-on-unusual = true")
    assert cli("gate").code == 1
    entries = "[[outputs]]\ncolumn = ['amount', 'country']\nallow-unusual = true"
    Path("ubunye.toml").write_text(f"fail-on-unusual = true\n{entries}")
    assert cli("gate").code == 0
    run_on(8)
    assert cli("gate").code == 1  # the same date has other data


def test_a_new_version_may_have_a_new_level(week, cli):
    for number in (7, 8):
        run_on(number, broken(orders(number)), version="0.2.0")
        gated = cli("gate", "--fail-on-unusual", "--json")
        assert (gated.code, findings(gated)[0][0]) == (0, "warn")


def test_too_few_dates_or_lost_profiles_are_no_silent_pass(week, cli):
    assert "of 7 other dates, and has 6" in cli("gate", "--fail-on-unusual").out
    run_on(7)
    assert cli("gate", "--fail-on-unusual", "--strict").code == 0
    for file in Path(".ubunye/private/profiles").iterdir():
        file.write_text("{")
    assert cli("gate", "--fail-on-unusual", "--strict").code == 2


def test_no_value_reaches_a_receipt_an_export_a_card_or_ci(week, cli, monkeypatch):
    table = orders(7).assign(amount=7777.0)
    run = run_on(7, table[table.country != "Chad"])
    commands = [
        ("gate", "--fail-on-unusual"),
        ("trend", "orders", "country"),
        ("trend", "orders", "amount"),
    ]
    local = "".join(cli(*words).out for words in commands)
    assert "lost 'Chad'" in local
    assert "7,780" in local
    monkeypatch.setenv("CI", "true")
    cli("gate", "--fail-on-unusual", "--summary", "s.md", "--junit", "j.xml", "--report", "r.html")
    cli("lineage", "export", "-o", "receipts")
    shared = [cli(*words, *flag).out for words in commands for flag in ([], ["--json"])]
    files = [*Path(".ubunye/lineage").rglob("*.json"), *Path("receipts").rglob("*.json")]
    shared += [f.read_text() for f in (*files, *map(Path, ["s.md", "j.xml", "r.html"]))]
    text = "".join([card_of(run), *shared])
    assert "country has lost a category" in shared[0]
    assert not [value for value in ("Chad", "Kenya", "7,780", "7777.0") if value in text]


def test_a_column_that_is_named_after_a_value_keeps_its_pseudonym():
    for number in range(8):
        wide = orders(number).pivot_table("amount", "month", "country").rename(columns=str.upper)
        with ubunye_core.task("t", dt=str(day(number))) as run:
            run.output("wide", wide * (100 if number == 7 else 1))
    assert "unusual: digest-" in card_of(run.receipt)
    assert "KENYA" not in card_of(run.receipt)


def test_gc_leaves_what_is_usual(week, cli):
    assert cli("gc", "--keep", "1", "--yes", "--json").json["versions"]
    assert UNUSUAL in card_of(run_on(7, broken(orders(7))))


def test_a_date_refers_to_its_last_version(cli):
    for number, value in [(2, 20), (0, 0), (4, 40), (2, 21)]:
        run_on(number, pd.DataFrame({"n": [value]}))
    assert read_table("orders@2026-03-04").n[0] == 21
    assert [t.n[0] for t in read_table("orders@2026-03-01..2026-03-31")] == [0, 21, 40]
    assert [t.n[0] for t in read_table("orders@2026-03-06..HEAD")] == [40, 21]
    assert cli("table", "load.orders@2026-03-02", "--json").json["version"] == 2
    assert "1 row" in cli("diff", "orders@2026-03-02", "orders@2026-03-04").out
    assert cli("lineage", "plan", "orders@2026-03-02").code == 0
    cli("table", "orders@2026-03-03").refused("The nearest is @2026-03-02 or @2026-03-04")
    cli("table", "orders@2026-02-30").refused("2026-02-30 is not a date")
    with pytest.raises(UbunyeError, match="runs backwards"):
        read_table("orders@2026-03-04..2026-03-02")


def test_a_damaged_receipt_that_may_be_a_rerun_stops_a_date():
    run_on(0, 1)
    receipt_file(run_on(0, 2)).write_text("{")
    with pytest.raises(UbunyeError, match="cannot be told"):
        read_table("orders@2026-03-02")


def test_a_task_line_takes_a_date(kernel):
    kernel.task("out = src", "a -dt 2026-03-02")
    kernel.task("out = src.head(1)", "a -dt 2026-03-03")
    kernel.task("n = len(then)", "b -dt 2026-03-02 --in then=out@{{dt}}")
    assert kernel.value("n") == 4


def test_history_shows_dt(cli):
    run_on(0, 1)
    assert cli("history", "orders").out.splitlines()[2].split()[:2] == ["@1", "2026-03-02"]
    assert cli("history", "orders", "--json").json[0]["dt"] == "2026-03-02"


def test_trend_gives_each_dates_value_its_range_and_the_unusual_dates(cli):
    for number in range(9):
        run_on(number, 5000.0 if number == 7 else 50.0 + number % 2, "total")
    points = cli("trend", "total", "--json").json
    assert [point["value"] for point in points[6:]] == [50, 5000, 50]
    assert [point["date"] for point in points if point["unusual"]] == ["2026-03-09"]
    assert points[6]["usual"] is None
    assert points[8]["usual"][0] < 50 < points[8]["usual"][1] < 100
    cli("trend", "total", "amount").refused("is not a table")
    shutil.rmtree(".ubunye/private/profiles")
    cli("trend", "total").refused("There is no profile")


def test_a_columns_chart_is_live_and_is_not_saved(kernel):
    for number in (0, 1):
        kernel.task("out = pd.concat([src] * 5)", f"t -dt {day(number)}")
    (saved,) = kernel.ok("%ubunye trend out item").displays
    assert "kiwi" not in json.dumps(saved)
    assert "Did you mean" in str(kernel.run("%ubunye trend out itme"))
