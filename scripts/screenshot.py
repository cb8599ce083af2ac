"""Take the pictures in docs/images from a real JupyterLab, in both themes.

scripts/setup test && .venv/bin/python scripts/screenshot.py
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Locator

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
sys.path.insert(0, str(ROOT / "tests"))

from support.jupyter import Notebook, Server, chromium  # noqa: E402

DATA = """%load_ext ubunye_nb
import numpy as np, pandas as pd
random, towns = np.random.default_rng(7), ["Durban", "Gqeberha", "Polokwane", "Soweto"]
pd.DataFrame({
    "order": range(1, 90_001),
    "shop": random.choice(towns, 90_000),
    "qty": random.integers(1, 9, 90_000),
    "price": random.gamma(5, 8, 90_000).round(2),
}).to_csv("orders.csv", index=False)
shops = pd.DataFrame({"shop": towns, "coastal": [True, True, False, False]})"""
SALES = """%%ubunye_task sales
sales = orders.merge(shops, on="shop")
sales["total"] = ({}).round(2)
per_order = sales.total.mean()"""
PLAIN = SALES.format("sales.qty * sales.price")
DISCOUNTED = SALES.format("sales.qty * sales.price * np.where(sales.qty > 5, 0.7, 1)")
CELLS = [
    DATA,
    '%%ubunye_task load\norders = pd.read_csv("orders.csv")',
    *[PLAIN] * 5,
    '%%ubunye_task by_shop\nby_shop = sales.groupby("shop")[["total"]].sum()',
    '%%ubunye_task prices\nprices = orders.groupby("qty")[["price"]].mean()',
    DISCOUNTED,
    "",
]


def photograph(notebook: Notebook, theme: str) -> None:
    def save(view: Locator, name: str) -> None:
        notebook.page.mouse.move(0, 0)
        view.screenshot(path=IMAGES / f"{name}-{theme.lower()}.png")

    notebook.theme(theme)
    cell = notebook.page.locator(".jp-Cell").nth(len(CELLS) - 2)
    cell.locator("details").evaluate("details => details.open = true")
    save(cell, "card")
    for name, line in {"compare": "compare sales", "timings": "timings sales"}.items():
        save(notebook.live(line), name)
    graph = notebook.live("graph")
    graph.get_by_role("button", name="Fit").click()
    graph.locator(".u-node.u-task", has_text="by_shop").click()
    graph.get_by_role("tab", name="Trace").click()
    save(graph, "graph")


def photograph_lab(notebook: Notebook) -> None:
    page = notebook.page
    page.set_viewport_size({"width": 1500, "height": 860})
    notebook.command("ubunye:show-panel")
    sales = page.locator(".ubunye-task", has_text=re.compile("^sales")).first
    sales.get_by_role("button").first.click()
    for run in (0, 1):
        sales.get_by_role("checkbox").nth(run).click()
    sales.get_by_role("button", name="Compare").click()
    page.locator(".ubunye-view").get_by_text("Pair rows by").wait_for()
    notebook.edit(1, CELLS[1])
    for theme in ("Light", "Dark"):
        notebook.theme(theme)
        page.mouse.move(0, 0)
        page.screenshot(path=IMAGES / f"lab-{theme.lower()}.png")


with tempfile.TemporaryDirectory() as home, Server(home) as server, chromium() as browser:
    size = {"viewport": {"width": 1100, "height": 2400}, "device_scale_factor": 1.25}
    sales = Notebook(browser, server, "sales.ipynb", CELLS, **size)
    sales.command("notebook:run-all-cells")
    for name in ("Light", "Dark"):
        photograph(sales, name)
    sales.close()

    setup = (
        '%load_ext ubunye_nb\nimport numpy as np, pandas as pd\nshops = pd.read_csv("shops.csv")'
    )
    cells = [setup, CELLS[1], PLAIN, *CELLS[-4:-2]]
    lab = Notebook(browser, server, "shop/sales.ipynb", cells, "lab/tree", **size)
    shutil.copy(server.folder / "orders.csv", lab.file.parent)
    towns = "shop,coastal\nDurban,True\nGqeberha,True\nPolokwane,False\nSoweto,False\n"
    lab.file.with_name("shops.csv").write_text(towns)
    lab.command("notebook:run-all-cells")
    lab.edit(2, DISCOUNTED)
    lab.command("notebook:run-cell")
    photograph_lab(lab)
