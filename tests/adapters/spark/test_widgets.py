"""Spark outputs in the widgets: a real kernel answers the messages that a browser would send."""

import re
from dataclasses import asdict, replace
from html import unescape

from support import browsing
from support.spark import frame_of

from ubunye_nb.ui.documents import routes

T = "notebooks/default/t"
SALES = (
    "spark.range({start}, 400, numPartitions=2).selectExpr("
    "'string(id % 2) as store', 'id div 2 as day', 'float({kg}) as kg')"
)
# A row is lost, and another is edited.
VERSIONS = [{"start": 0, "kg": "0.1"}, {"start": 1, "kg": "if(id = 7, 0.7, 0.1)"}]
ASK = """
import gc
from ubunye_nb.ui.widget import LiveView
widget = next(one for one in gc.get_objects() if issubclass(type(one), LiveView) and one.comm)
def ask(route):
    widget.send = (sent := []).append
    widget._handle_custom_msg({"id": 1, "route": route}, [])
    return sent[-1]
"""


def two_runs(kernel, body):
    """Return the second card, and the ids of the runs."""
    runs = []
    for version in VERSIONS:
        card = kernel.task(body.format(**version)).card
        runs.append(kernel.receipt["run_id"])
    kernel.run_as("view", "%ubunye compare")
    kernel.ok(ASK)
    return card, runs


def shown(kernel, route):
    answer = kernel.value(f"ask({asdict(route)!r})")
    assert "error" not in answer, answer
    return " ".join(unescape(re.sub("<[^>]*>", " ", answer["html"])).split())


def test_a_spark_frame_is_compared_charted_and_browsed(classic):
    card, runs = two_runs(classic, f"sales = {SALES}")
    words = "1 row removed, 1 row changed (kg)"
    assert words in card
    assert words in shown(classic, routes.Compared(T, *runs))
    rows = shown(classic, routes.RowDiff(T, *runs, "sales"))
    assert "store + day (found)" in rows
    assert "1 row changed store day kg 1 3 0.1 → 0.7 1 row removed store day kg 0 0 0.1" in rows
    assert "Before and after" in shown(classic, routes.Spread(T, *runs, "sales"))
    assert re.search(
        "store string .* day int64 .* kg float32",
        shown(classic, routes.TableAt(T, runs[1], "sales")),
    )
    sample = routes.Sample(T, runs[1], "sales")
    assert "Only 300 rows of a Spark frame" in shown(classic, sample)
    assert "store day kg 1 3 0.7" in shown(classic, replace(sample, sort="-kg"))
    assert " 2 of 399 rows" in shown(classic, replace(sample, where="day = 199"))


def test_a_version_of_a_delta_table_is_browsed_though_no_card_counts_its_rows(serverless):
    write = ".write.format('delta').mode('overwrite').saveAsTable('sales')"
    card, (first, _) = two_runs(serverless, SALES + write)
    assert "400 -> 399 rows, and other rows differ too" in card
    (table,) = serverless.names("outputs")
    assert "2 of 400 rows" in shown(serverless, routes.Sample(T, first, table, where="day = 0"))


def test_each_filter_and_order_gives_what_it_gives_locally(sessions):
    browsing.check(frame_of(sessions["connect"], browsing.TABLE))
