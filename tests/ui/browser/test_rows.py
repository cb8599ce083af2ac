"""Browsing rows in real JupyterLab: what is typed and chosen, and that it outlasts the run."""

from playwright.sync_api import expect
from support.jupyter import choose, settled

SALES = """%%ubunye_task t
out = pd.DataFrame({{"store": list("AB") * 300, "day": [n // 2 for n in range(600)]}})
out["units"] = range(1000, 1600)
out.loc[0, "units"] = {first}"""


def test_a_key_a_filter_and_a_sort_order_outlast_the_run(lab):
    lab.open("rows/a.ipynb", [""])
    lab.run("%load_ext ubunye_nb\nimport pandas as pd")
    for first in (1, 2, 3):
        lab.run(SALES.format(first=first))

    view = lab.live("compare")
    expect(view.locator(".u-values .u-moved")).to_have_text(["2 → 3"])
    key = view.get_by_label("Pair rows by", exact=True)
    expect(key.locator("option:checked")).to_have_text("store + day (found)")
    key.select_option(label="day")
    expect(view).to_contain_text("The key day is not unique")
    choose(view, "and by", "units")
    expect(key.locator("option:checked")).to_have_text("day + units")
    choose(view, "Before", "#1")
    expect(view.locator(".u-values").first.locator("tr").last).to_have_text("A01")
    expect(key.locator("option:checked")).to_have_text("day + units")
    choose(view, "Pair rows by", "(found)")
    expect(view.locator(".u-values .u-moved")).to_have_text(["1 → 3"])

    view = lab.live("table out")
    view.get_by_role("tab", name="Sample").click()
    rows = view.locator(".u-values tr")
    view.get_by_label("Go to row").fill("455")
    lab.page.keyboard.press("Enter")
    expect(view).to_contain_text("Rows 451 to 460 of 600")
    view.get_by_label("Filter").press_sequentially("units < 1002")
    lab.page.keyboard.press("Enter")
    expect(view).to_contain_text("2 of 600 rows")
    choose(view, "Sort by", "units ↓")
    expect(rows).to_have_text(["(index)storedayunits", "1B01001", "0A03"])
    choose(view, "Version", "@1")
    expect(rows).to_have_text(["(index)storedayunits", "1B01001", "0A01"])
    settled(view)
    assert "Filter" not in lab.saved()
