"""LazyFrames are hashed only when that is cheap and goes unnoticed."""

from pathlib import Path

import pytest

import ubunye_core

pl = pytest.importorskip("polars")

ROWS = pl.DataFrame({"n": [1, 2, 2]})


def test_it_has_the_hash_of_its_rows_and_a_snapshot(kernel):
    kernel.ok("import polars as pl\nsrc.to_csv('a.csv', index=False)")
    kernel.task("lazy = pl.scan_csv('a.csv').group_by('item').sum()\neager = src.copy()", "make")
    lazy, eager = (kernel.dataset("outputs", name) for name in ("lazy", "eager"))
    assert lazy["data_hash"] == eager["data_hash"]
    assert lazy["kept"]
    assert "order_hash" not in lazy
    kernel.task(code := "total = lazy.select('qty').sum().collect()")
    assert "unknown" not in kernel.ok("%ubunye status").card
    kernel.ok("src.head(2).to_csv('a.csv', index=False)")
    assert "cause: input lazy" in kernel.task(code).card


@pytest.mark.parametrize(
    "plan",
    [
        lambda f: ROWS.lazy().select(pl.col("n").map_batches(f)),
        lambda f: ROWS.lazy().select(pl.col("n").map_elements(f, return_dtype=pl.Int64)),
        lambda f: ROWS.lazy().select(pl.col("n").name.map(f)),
        lambda f: ROWS.lazy().map_batches(f),
        lambda f: ROWS.lazy().group_by("n").map_groups(f, schema=ROWS.schema),
    ],
)
def test_a_function_of_the_users_is_never_called(plan):
    calls = []
    found = ubunye_core.fingerprint(plan(lambda value: calls.append(1) or value))
    assert "Python" in found.error
    assert calls == []


def test_a_sink_is_not_run_even_on_request(kernel):
    kernel.ok("import polars as pl")
    kernel.task("out = pl.LazyFrame({'n': [1]}).sink_csv('a.csv', lazy=True)", "t --out out")
    assert "would write" in kernel.dataset("outputs", "out")["hash_error"]
    assert not (kernel.folder / "a.csv").exists()


def test_only_seeded_chance_is_hashed():
    assert "random" in ubunye_core.fingerprint(ROWS.lazy().select(pl.all().shuffle())).error
    assert ubunye_core.fingerprint(ROWS.lazy().select(pl.all().shuffle(seed=1))).data_hash


def test_a_pattern_still_finds_files_that_come_later():
    ROWS.write_csv("a1.csv")
    lazy = pl.scan_csv("a*.csv")
    assert ubunye_core.fingerprint(lazy).row_count == 3
    ROWS.write_csv("a2.csv")
    assert len(lazy.collect()) == 6


def test_a_large_or_broken_plan_says_why_it_has_no_hash():
    with Path(name := f"{'long' * 10}.csv").open("wb") as file:
        file.truncate(101 << 20)
    assert "over 100 MB" in ubunye_core.fingerprint(pl.scan_csv(name)).error
    assert "raised" in ubunye_core.fingerprint(ROWS.lazy().select("missing")).error


def test_a_named_one_is_computed_once_whatever_it_runs(kernel):
    kernel.ok("import polars as pl\n_calls = []")
    plan = "pl.LazyFrame({'n': [1]}).map_batches(lambda rows: _calls.append(1) or rows)"
    kernel.task(f"out = {plan}", "t --out out=a.parquet")
    assert kernel.dataset("outputs", "out")["row_count"] == 1
    assert kernel.value("[_calls, pl.read_parquet('a.parquet').rows()]") == [[1], [[1]]]
