"""What a statement names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubunye_core.adapters.sql.database import database_at
from ubunye_core.adapters.sql.statements import parse_script


@pytest.mark.parametrize(
    ("sql", "reads", "target", "effect"),
    [
        ("with t as (from t) from t join s.u using (a)", "t s.u", None, None),
        ("from range(3), information_schema.tables", "", None, None),
        ("summarize t", "t", None, None),
        ("create or replace table T as from s", "s", "t", "fills"),
        ("create table if not exists t (a int references o (a))", "", "t", "changes"),
        ("create view v as from s", "s", "v", "defines"),
        ("insert into t values (1, 'from x')", "", "t", "adds"),
        ("insert into t values ((select max(a) from s))", "s", "t", "adds"),
        ("replace into t values (1)", "", "t", "changes"),
        ("update t set a = 1 from s", "s", "t", "changes"),
        ("delete from t", "", "t", "fills"),
        ("delete from t where a", "", "t", "changes"),
        ("alter table s rename to t", "s", "t", "fills"),
        ("drop table if exists t", "", "t", "drops"),
        ("create index i on t (a)", "", None, None),
        ("create trigger g after insert on t begin delete from s; end", "", None, "changes"),
    ],
)
def test_its_tables(sql, reads, target, effect):
    (found,) = parse_script(sql, "duckdb")
    assert sorted(map(".".join, found.reads)) == sorted(reads.split())
    assert (found.target, found.effect) == (target and (target,), effect)
    assert not found.reads_unseen


def test_its_files():
    load, save = parse_script(
        "copy t from 'a;.csv'; copy (from read_csv(['b', 'c'], header = true)) to 'd'", "duckdb"
    )
    assert (load.files, load.effect) == (("a;.csv",), "adds")
    assert (save.files, save.file_written) == (("b", "c"), "d")


@pytest.mark.parametrize("sql", ["from read_csv('a' || 'b')", "from mine(1)", "select (("])
def test_what_is_not_understood_is_unseen(sql):
    assert parse_script(sql, "duckdb")[0].reads_unseen


@given(st.lists(st.sampled_from([" ", "\n\t", " /* a;b */ ", " -- it's\n"]), min_size=5))
def test_formatting_does_not_count_but_a_text_does(gaps):
    words = ["UPDATE", "t", "Set", "a=", "'X  y'"]
    (found,) = parse_script("".join(map(str.__add__, words, gaps)), "sqlite")
    assert found.text == "update t set a = 'X  y'"


@given(st.text("select from t;'\"()$-/*\n\\", max_size=30))
def test_any_text_gives_statements_that_are_not_empty(text):
    assert all(statement.text for statement in parse_script(text, "postgresql"))


@pytest.mark.parametrize("secret", ["hunter2", "hun/ter2", "hun?ter2", "hun#ter2", "hun@ter2"])
def test_an_address_has_no_credentials(secret):
    address = database_at(f"postgresql+psycopg://ann:{secret}@db/shop?password=hunter2").address
    assert address in ("postgresql://db/shop", "postgresql:///")
