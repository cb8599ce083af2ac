"""What the panel says of unmarked cells that no live kernel has run, as after a restart."""

from support.panel import Panel


def test_an_unmarked_cell_is_checked_against_its_saved_notebook(kernel):
    panel = Panel(kernel, "%ubunye auto", "n = 1", "m = 2")
    panel.run_all()
    kernel.ok("%ubunye auto off")

    def badges():
        rows = panel.ask("tasks", on_server=True)["rows"]
        return [(row["badge"]["state"], row["badge"]["reason"]) for row in reversed(rows)]

    assert [state for state, _ in badges()] == ["first run"] * 2
    panel.cells["1"] = "n = 5"
    del panel.cells["2"]
    panel.save()
    edited, deleted = badges()
    assert edited[0] == "stale"
    assert "edited" in edited[1]
    assert "the saved notebook has no cell with the code that ran" in deleted[1]
