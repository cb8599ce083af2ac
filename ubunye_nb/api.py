"""What a user's code may call, besides the magics."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import altair as alt


def timings_chart(task: str | None = None, run_id: str = "latest") -> "alt.VConcatChart":
    """The Altair chart of `%ubunye timings`, to change or to save. Raises UbunyeError.

    Its `vconcat` is the waterfall, the durations and the row counts.

        timings_chart("adults").save("timings.png")
    """
    # Imported late, because every command imports this module.
    from ubunye_core.model.names import TaskPattern
    from ubunye_core.runtime.context import current_context
    from ubunye_core.store.selection import Selector
    from ubunye_nb.ui.charts import timings

    context = current_context()
    run = Selector(context.store, TaskPattern.parse(task), context.runs).run(run_id)
    return timings.timings_chart(run, context.store.receipts.history(run.task))
