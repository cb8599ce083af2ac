"""The widgets in real JupyterLab. Each test also fails on a console error or an outside request."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.jupyter import choose, settled
from support.kernel import PRELUDE

TASK = "%%ubunye_task t\nout = src[src.qty > 2]"
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def lab(lab, request):
    """A new notebook with the extension and `src`, and a store of its own."""
    lab.open(f"{request.node.name}/a.ipynb", [""])
    lab.run(f"%load_ext ubunye_nb{PRELUDE}")
    return lab


def test_from_a_changed_value_to_its_cell_its_versions_its_lineage_and_its_timings(lab):
    lab.run(TASK)
    lab.run("src.loc[3, 'qty'] = 2**55 + 1")
    card = lab.run(TASK)
    card.locator("summary").click()
    expect(card.locator(".u-trace")).to_have_text(re.compile("src.*→.*t.*→.*out.*changed"))

    view = lab.live("compare")
    expect(view.locator(".u-banner")).to_contain_text("The gate failsCause: input src.")
    expect(view.locator(".u-values .u-moved")).to_have_text(["8 → 36028797018963969"])
    expect(view.get_by_role("group", name="qty, before and after").locator("svg")).to_be_visible()
    choose(view, "Pair rows by", "no key")
    expect(view).to_contain_text("1 row added, 1 row removed")
    view.get_by_role("button", name="Export as baseline").click()
    expect(view).to_contain_text("Commit receipts/notebooks/default/t.json")
    expect(
        lab.run("%ubunye lineage show --run-id receipts/notebooks/default/t.json")
    ).to_contain_text("success")

    view = lab.live("table out")
    view.get_by_role("tab", name="Sample").click()
    expect(view.locator(".u-values tr").last).to_have_text("3pear36028797018963969")
    choose(view, "Version", "@1")
    expect(view.locator(".u-values tr").last).to_have_text("3pear8")

    view = lab.live("graph")
    view.locator(".u-node.u-table").click()
    expect(view.locator(".u-below .u-title")).to_contain_text("Why out moved")
    view.locator(".u-canvas").first.locator(".u-node.u-task").click()
    below = view.locator(".u-canvas + .u-below").first
    below.get_by_role("tab", name="Code").click()
    expect(below.locator("pre")).to_contain_text("out = src[src.qty > 2]")
    below.get_by_role("button", name="Compare").click()
    expect(below).to_contain_text("The gate fails")
    below.get_by_role("button", name="Back").click()
    expect(below.locator("pre")).to_be_visible()

    view = lab.live("timings")
    expect(view.locator('svg path[aria-label^="transform: "]')).to_be_visible()
    expect(view.locator('svg path[aria-label^="out, run "]')).to_have_count(2)


def test_the_keyboard_is_enough(lab):
    for rows in (300, 400):
        lab.run(f"%%ubunye_task t\nout = pd.DataFrame({{'n': range({rows})}})")
    view, keys = lab.live("table out"), lab.page.keyboard
    view.get_by_role("tab", name="Schema").focus()
    keys.press("End")
    view.get_by_role("button", name="Last rows").press("Enter")
    expect(view).to_contain_text("Rows 391 to 400 of 400")
    expect(view.locator(".u-values tr").last).to_have_text("399")
    expect(view.get_by_role("button", name="Last rows")).to_be_focused()
    view.get_by_label("Version").press("ArrowDown")
    expect(view).to_contain_text("Rows 1 to 10 of 300")
    expect(view.get_by_label("Version")).to_be_focused()
    with lab.page.expect_response(lambda r: r.request.method == "PUT" and "a.ipynb" in r.url):
        keys.press("Control+s")

    view = lab.live("graph")
    node = view.locator(".u-node.u-task")
    before = node.bounding_box()
    view.locator(".u-canvas").focus()
    keys.press("+")
    keys.press("ArrowDown")
    after = node.bounding_box()
    assert after["width"] > before["width"]
    assert after["y"] < before["y"]
    keys.press("Tab")
    keys.press("Enter")
    expect(view.locator(".u-below .u-title")).to_contain_text("t · success")
    assert lab.page.locator(".jp-Cell").count() == 1


def test_names_and_values_stay_text_and_no_row_is_saved(lab):
    lab.run(f"src[{HOSTILE!r}] = {HOSTILE!r}")
    lab.run(TASK)
    lab.run(f"src.loc[3, {HOSTILE!r}] = '</td><script>alert(2)</script>'")
    lab.run(TASK)
    lab.command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
    view = lab.live("compare")
    expect(view.locator(".u-values .u-moved")).to_have_text(
        [f"{HOSTILE} → </td><script>alert(2)</script>"]
    )
    expect(view.locator("svg")).to_contain_text(HOSTILE)
    assert view.locator("img, script").count() == 0

    saved = lab.saved()
    assert "AnyModel" in json.dumps(json.loads(saved)["metadata"]["widgets"])
    assert not re.search(r"pear|alert\(2\)", saved)


def test_a_view_outlives_a_reload_and_goes_static_when_its_kernel_restarts(lab):
    lab.run(TASK)
    lab.live("show")
    lab.reload()
    view = lab.page.locator(".u-live")
    view.get_by_role("tab", name="Code").click()
    expect(view.locator("pre")).to_contain_text("out = src")

    lab.restart()
    expect(view).to_have_count(0)
    expect(lab.page.locator(".jp-OutputArea")).to_contain_text("first run")


def test_a_slow_part_shows_its_progress_and_a_missing_one_says_why(lab):
    lab.run(TASK)
    lab.run(
        "import time, ubunye_core.adapters.pandas.frame as p\n"
        "def unpack(*given, real=p.unpack): time.sleep(2); return real(*given)\n"
        "p.PandasFrame.from_arrow = staticmethod(unpack)"
    )
    view = lab.live("table out")
    view.get_by_role("tab", name="Sample").click()
    expect(view.get_by_role("status")).to_contain_text("read out")
    settled(view)
    expect(view).to_contain_text("kiwi")

    lab.run(TASK.replace("task t", "task t --no-keep"))
    view = lab.live("table out")
    view.get_by_role("tab", name="Sample").click()
    expect(view.get_by_role("status")).to_contain_text("was not kept: keeping was turned off")


def test_an_opened_card_fits_a_window_of_480_pixels(lab):
    task = "%%ubunye_task monthly_revenue\nrevenue_by_region_and_month = src.assign(n={})"
    lab.page.evaluate("jupyterapp.shell.collapseLeft()")
    lab.page.set_viewport_size({"width": 480, "height": 1600})
    try:
        # The first card is static, and the second is live.
        for number, root in enumerate([".ubunye", ".u-live"]):
            area = lab.run(task.format(number))
            area.locator(f"{root} summary").click(position={"x": 5, "y": 8})
            expect(area.locator(".u-trace")).to_be_visible()
            wider = "parts => parts.filter(p => p.scrollWidth > p.clientWidth + 1).map(p => p.clientWidth)"
            assert area.locator(".ubunye, .u-scroll").evaluate_all(wider) == []
    finally:
        lab.page.set_viewport_size({"width": 1100, "height": 1600})
