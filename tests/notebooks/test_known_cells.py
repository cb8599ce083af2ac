"""Which cell is running, where the front end gives no id that lasts."""

from itertools import count
from pathlib import Path

from support.commands import write_unmarked

from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.cell import CellBody
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.run import TaskRun
from ubunye_core.runtime.spec import TaskSpec
from ubunye_nb.notebooks.known_cells import KnownCells

ONE, TWO, THREE = (f"model = fit(rows, depth={depth})" for depth in (1, 2, 3))


class Session:
    """One kernel's life. Each cell leaves a receipt, but its code is not run."""

    def __init__(self, notebook="a.ipynb"):
        self.context = Context(notebook=notebook)
        self.known, self.passes = KnownCells(self.context.store), count()

    def run_all(self, *cells, cell_id=None, is_rerun=False):
        self.known.follow(self.context.notebook)
        this_pass, names = next(self.passes), []
        for source in cells:
            names.append(self.known.find(source, cell_id, this_pass, is_rerun).name)
            spec = TaskSpec(names[-1], cell=Cell(number=0))
            run = TaskRun(spec, self.context, CellBody(source, [], {}, {}), Plan())
            run.prepare()
            run.finish(None)
        return names

    def run(self, source, cell_id=None):
        return self.run_all(source, cell_id=cell_id)[0]


def test_a_cell_keeps_its_task_through_edits_and_restarts_in_an_unknown_notebook():
    first = Session(None).run_all("rows = load()", ONE)
    longer = f"# deeper\n{TWO}\nmodel.save()"
    assert Session(None).run_all("rows = load('all')", longer) == first
    assert Session(None).run("model = Forest().train(everything_else)") not in first


def test_cells_that_set_nothing_are_one_only_if_most_of_their_words_are():
    session = Session(None)
    cells = ("df.head(5)", "df.plot()", "%%writefile a.py\nK = 1", "%run a.py")
    names = list(map(session.run, cells))
    assert len(set(names)) == 4
    assert session.run("df.head(10)") == names[0]


def test_an_unknown_notebook_shares_nothing_with_one_in_another_folder(monkeypatch, project):
    monkeypatch.setenv("UBUNYE_DIR", str(project))
    first = Session(None).run(ONE)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert Session(None).run(ONE) != first


def test_saved_cells_that_look_alike_stay_apart_when_run_one_by_one():
    write_unmarked("a.ipynb", ONE, "model.score()", TWO, "model.score()")
    session = Session()
    names = [session.run(cell) for cell in (ONE, "model.score()", TWO, "model.score()")]
    assert len(set(names)) == 4
    assert session.run(TWO) == session.run(THREE) == names[2]


def test_a_copy_saved_above_a_cell_does_not_take_its_history():
    write_unmarked("a.ipynb", ONE)
    first = Session().run(ONE)
    write_unmarked("a.ipynb", TWO, ONE)
    copy, original = Session().run_all(TWO, ONE)
    assert copy != original == first


def test_ids_that_last_only_for_a_session_tell_cells_apart_in_it():
    write_unmarked("a.ipynb", ONE)
    session = Session()
    first = session.run(ONE, "made-up-1")
    assert session.run(TWO, "made-up-2") != first
    assert session.run("something = 'else'", "made-up-1") == first
    assert Session().run("something = 'else'", "made-up-3") == first


def test_reruns_go_to_the_cells_that_ran_and_make_no_new_one():
    session = Session()
    names = session.run_all("step(df)", "step(df)")
    assert set(session.run_all(*["step(df)"] * 3, is_rerun=True)) == set(names)


def test_a_renamed_notebook_keeps_its_cells_even_if_the_old_name_is_used_again():
    session = Session("Untitled.ipynb")
    first = session.run(ONE)
    session.context.notebook = "b.ipynb"
    assert session.run(TWO) == Session("b.ipynb").run(THREE) == first


def test_an_id_leads_to_another_notebook_only_if_the_cell_has_left_it():
    write_unmarked("a.ipynb", ONE, "x = 1", ids=True)
    first = [Session().run(ONE, "id0"), Session().run("x = 1", "id1")]
    assert Session("copy.ipynb").run(ONE, "id0") not in first
    Path("a.ipynb").unlink()
    assert Session("unrelated.ipynb").run("print('hello')", "id1") not in first
    assert Session("renamed.ipynb").run("x = 2", "id1") == first[1]


def test_a_notebook_that_is_being_written_does_not_stop_a_cell():
    write_unmarked("a.ipynb", ONE, TWO)
    session = Session()
    names = session.run_all(ONE, TWO)
    Path("a.ipynb").write_text('{"cells": [')
    assert [session.run(ONE), session.run(TWO)] == names
