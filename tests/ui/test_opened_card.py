import json

from bs4 import BeautifulSoup

from ubunye_core.model.receipt import Receipt

TASK = "steady = src.head(1)\nout = src[src.qty > 2]"


def test_an_opened_card_leads_with_what_changed_and_ends_with_hashes(kernel):
    kernel.task(TASK)
    kernel.ok("src.loc[3, 'qty'] = 9")
    tables = BeautifulSoup(kernel.task(TASK).html, "html.parser").select("details table")
    rows = [[cell.text for cell in row.select("td")] for row in tables[0].select("tr")[1:]]
    assert [name for _, name, *_ in rows] == ["out", "src", "steady"]
    assert rows[0][2].startswith("changed: ")
    assert ["Data hash" in table.text for table in tables] == [False, False, False, True]


def test_drawing_the_traceback_is_no_part_of_a_failed_runs_time(kernel):
    kernel.ok(
        "import time\nclass Slow(Exception):\n"
        "    def _render_traceback_(self): time.sleep(1); return ['Slow']"
    )
    assert kernel.run("%%ubunye_task t\nraise Slow").ename == "Slow"
    run = Receipt.from_json(json.dumps(kernel.receipt).encode())
    (transform,) = (timing.seconds for timing in run.timings if timing.step == "Transform")
    assert transform <= run.duration_sec <= (run.ended - run.started).total_seconds() - 0.9
    assert kernel.value("'showtraceback' in vars(get_ipython())") is False
