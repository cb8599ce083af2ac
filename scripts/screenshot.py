"""Take the pictures in docs/images from a real JupyterLab, in both themes.

scripts/setup test && .venv/bin/python scripts/screenshot.py
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Locator

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
sys.path.insert(0, str(ROOT / "tests"))

from support.jupyter import Notebook, Server, Tab, chromium  # noqa: E402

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
    PLAIN,
    '%%ubunye_task by_shop\nby_shop = sales.groupby("shop")[["total"]].sum()',
    '%%ubunye_task prices\nprices = orders.groupby("qty")[["price"]].mean()',
    "",
]
DAILY = """%load_ext ubunye_nb
import numpy as np, pandas as pd, ubunye_core
for number, day in enumerate(pd.date_range("2026-01-05", "2026-03-08")):
    random = np.random.default_rng(number)
    rows = random.poisson(300 if day.weekday() >= 5 else 900) // (5 if number == 51 else 1)
    with ubunye_core.task("orders", dt=str(day.date()), quiet=True) as run:
        run.output("orders", pd.DataFrame({"amount": random.lognormal(3, 0.3, rows).round(2)}))"""
THEMES = ("Light", "Dark")
SIZE = {"viewport": {"width": 1100, "height": 2400}, "device_scale_factor": 1.25}


def save(view: Locator, name: str, theme: str) -> None:
    view.page.mouse.move(0, 0)
    view.screenshot(path=IMAGES / f"{name}-{theme.lower()}.png")


def photograph_views(browser: Browser, server: Server) -> None:
    notebook = Notebook(browser, server, "sales.ipynb", CELLS, **SIZE)
    notebook.command("notebook:run-all-cells")
    for source in [*[PLAIN] * 4, DISCOUNTED]:
        notebook.edit(2, source)
        notebook.command("notebook:run-cell")
    views = {"compare": "compare sales", "why": "why per_order", "timings": "timings sales"}
    for theme in THEMES:
        notebook.theme(theme)
        cell = notebook.cell(2)
        notebook.edit(-1, "")
        cell.locator(".u-live details").evaluate("details => details.open = true")
        save(cell, "card", theme)
        cell.locator(".u-live details").evaluate("details => details.open = false")
        for name, line in views.items():
            save(notebook.live(line), name, theme)
        graph = notebook.live("graph")
        graph.get_by_role("button", name="Fit").click()
        graph.locator(".u-node.u-task", has_text="by_shop").click()
        graph.get_by_role("tab", name="Trace").click()
        save(graph, "graph", theme)
    notebook.clear()

    notebook.open("daily/orders.ipynb", [DAILY, ""])
    notebook.command("notebook:run-all-cells")
    for theme in THEMES:
        notebook.theme(theme)
        save(notebook.live("trend orders"), "trend", theme)
    notebook.close()


def photograph_lab(browser: Browser, server: Server) -> None:
    setup = (
        '%load_ext ubunye_nb\nimport numpy as np, pandas as pd\nshops = pd.read_csv("shops.csv")'
    )
    cells = [setup, *CELLS[1:-1]]
    notebook = Notebook(browser, server, "shop/sales.ipynb", cells, "lab/tree", **SIZE)
    shutil.copy(server.folder / "orders.csv", notebook.file.parent)
    towns = "shop,coastal\nDurban,True\nGqeberha,True\nPolokwane,False\nSoweto,False\n"
    notebook.file.with_name("shops.csv").write_text(towns)
    notebook.command("notebook:run-all-cells")
    notebook.edit(2, DISCOUNTED)
    notebook.command("notebook:run-cell")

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
    for theme in THEMES:
        notebook.theme(theme)
        page.mouse.move(0, 0)
        page.screenshot(path=IMAGES / f"lab-{theme.lower()}.png")
    notebook.close()


def photograph_report(browser: Browser, folder: Path) -> None:
    def command(*words: str) -> None:
        subprocess.run([sys.executable, "-m", "ubunye_nb", *words], cwd=folder, check=True)

    shutil.copytree(ROOT / "example_notebooks" / "weekly", folder)
    command("run", "weekly.ipynb")
    features = folder / "features.py"
    features.write_text(features.read_text().replace("LATE_MIN = 15", "LATE_MIN = 30"))
    command("run", "weekly.ipynb")
    command("report", "-o", "report.html", "--show-values", "--show-code")
    for theme in THEMES:
        page = Tab(browser, color_scheme=theme.lower(), **SIZE).page
        page.goto((folder / "report.html").as_uri())
        graph = page.locator(".u-canvas").bounding_box()
        top = {"x": 0, "y": 0, "width": 1100, "height": graph["y"] + graph["height"] + 12}
        page.screenshot(path=IMAGES / f"report-{theme.lower()}.png", clip=top)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Server(home) as server, chromium() as browser:
        photograph_views(browser, server)
        photograph_lab(browser, server)
        photograph_report(browser, Path(home, "weekly"))
