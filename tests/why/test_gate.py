"""The gate says where a number's change sits, and its report says why."""

import shutil
from pathlib import Path

import pytest
from support.commands import git, write_unmarked
from support.repositories import commit
from support.shop import CELLS, orders, raised


@pytest.fixture(autouse=True)
def repository(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    git("init", "-b", "main")
    orders().to_csv("orders.csv", index=False)
    Path("staff.csv").write_text("desk\n1\n")
    write_unmarked("shop.ipynb", "import pandas as pd", *CELLS.values(), ids=True)
    commit()


def test_a_failing_gate_says_where_and_only_a_terminal_quotes_the_value(cli, tmp_path):
    raised(orders(), 100, region="east").to_csv("orders.csv", index=False)
    page, summary = tmp_path / "r.html", tmp_path / "s.md"
    done = cli("gate", "--base", "main", "--report", page, "--summary", summary)
    assert done.code == 1
    assert "All of the rise of revenue is in region = east" in done.out
    for shared in (page.read_text(), summary.read_text()):
        assert "All of the rise of revenue is in 1 value of region" in shared
        assert "= east" not in shared
    assert all(row in page.read_text() for row in ("├ orders", "├ kept", "└ revenue"))


def test_a_fresh_clone_has_the_paths_against_a_baseline_folder(cli, tmp_path):
    assert cli("run", "shop.ipynb").code == 0
    assert cli("lineage", "export", "-o", "receipts").code == 0
    shutil.rmtree(".ubunye")
    cells = [text.replace("FLOOR = 5", "FLOOR = 20") for text in CELLS.values()]
    write_unmarked("shop.ipynb", "import pandas as pd", *cells, ids=True)
    assert cli("run", "shop.ipynb").code == 0
    assert cli("report", "--baseline", "receipts", "-o", tmp_path / "r.html").code == 0
    text = (tmp_path / "r.html").read_text()
    assert text.index("├ FLOOR") < text.index("├ kept") < text.index("└ revenue")
    assert "├ orders" not in text
