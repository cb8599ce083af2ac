"""From a changed result to why it moved, in real JupyterLab."""

from playwright.sync_api import expect
from support.jupyter import choose, settled
from support.shop import orders, raised

CELLS = [
    "%load_ext ubunye_nb\nimport pandas as pd",
    "FLOOR = 5",
    '%%ubunye_task load\norders = pd.read_csv("orders.csv")',
    "%%ubunye_task kpis\nkept = orders[orders.amount > FLOOR]\nrevenue = kept.amount.sum()",
    "",
]


def test_a_click_says_why_and_the_saved_file_has_no_value_of_the_data(lab):
    lab.open("why/a.ipynb", CELLS)
    for frame in (orders(), raised(orders(), 100, region="east")):
        frame.to_csv(lab.file.with_name("orders.csv"), index=False)
        lab.command("notebook:run-all-cells")
    lab.edit(1, "FLOOR = 9")
    lab.command("notebook:run-all-cells")

    view = lab.live("compare kpis")
    view.locator("tr", has_text="revenue").get_by_role("button", name="Why?").click()
    settled(view)
    expect(view).to_contain_text("FLOOR 5 → 9")

    view = lab.live("why revenue")
    choose(view, "Before", "#1")
    expect(view).to_contain_text("2 causes reach it")
    expect(view).to_contain_text("of the rise is in region = east")
    expect(view.locator(".u-moved").first).to_be_visible()
    saved = lab.saved()
    assert "of the rise is in 1 value of region" in saved
    assert "= east" not in saved
    view.get_by_role("button", name="├ orders").click()
    expect(view).to_contain_text("Cause: input orders.csv")
