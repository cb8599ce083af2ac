"""`gate --notebook` on notebooks that end by writing outside, where no target can be reached."""

import pytest
from support.commands import write_notebook
from support.repositories import LOAD, commit, snapshot, start_repository


@pytest.fixture
def outside(tmp_path, monkeypatch):
    start_repository()
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    (folder := tmp_path / "outside").mkdir()
    (folder / "old.csv").write_text("name,age\nOld,99\n")
    before = snapshot(folder)
    yield folder
    assert snapshot(folder) == before


def gate(cli, *notebooks):
    done = cli("gate", "--notebook", *notebooks, "--base", "main", "--json")
    assert "FAKE1" not in done.out + done.err
    return done


def failed(done):
    findings = (finding for task in done.json["tasks"] for finding in task["findings"])
    return {finding["output"] for finding in findings if finding["status"] == "fail"}


def test_the_same_writes_pass_and_other_rows_targets_or_modes_fail(cli, outside):
    def write(floor=18, bucket="one", mode="replace", declared="a", order=1):
        twins = ["people.to_csv(f'{to}/a/x.csv')", "people[:1].to_csv(f'{to}/b/x.csv')"][::order]
        write_notebook(
            "a.ipynb",
            f"{LOAD}\nto = {str(outside)!r}\nshop = f'sqlite:///{{to}}/shop.db'",
            f"%%ubunye_task rows\npeople[people.age >= {floor}].to_csv(f'{{to}}/old.csv')",
            f"%%ubunye_task bucket\npeople.to_csv('s3://me:FAKE1@{bucket}/x.csv')",
            f"%%ubunye_task table\npeople.to_sql('t', shop, if_exists={mode!r});",
            f"%%ubunye_task declared --out out=gs://{declared}/x.parquet\nout = people.copy()",
            "%%ubunye_task dated\npeople.to_csv(f'gs://b/{pd.Timestamp.now():%Y%m%d_%H%M%S}.csv')",
            # This would fail on the second side if it found the first one's folder.
            "\n".join(["%%ubunye_task twins\nimport os\nos.makedirs(f'{to}/a')", *twins]),
        )

    write()
    commit()
    write(order=-1)
    assert (done := gate(cli, "a.ipynb")).code == 0, done

    write(floor=30, bucket="two", mode="append", declared="b")
    assert (done := gate(cli, "a.ipynb")).code == 1, done
    assert failed(done) == {f"{outside}/old.csv", "s3://two/x.csv", f"{outside}/shop.db:t", "out"}


def test_a_later_notebook_reads_the_new_rows_or_cannot_be_judged(cli, outside):
    path = str(outside / "old.csv")
    write_notebook("a.ipynb", LOAD, f"people.to_csv({path!r})\npeople.to_csv('gs://b/x.csv')")
    write_notebook(
        "b.ipynb",
        f"assert len(pd.read_csv({path!r})) == len(pd.read_csv('gs://b/x.csv')) == 3",
        "%%ubunye_task again --in x=gs://b/x.csv\nassert len(x) == 3",
    )
    write_notebook("c.ipynb", f"import os\nprint(os.listdir({str(outside)!r}))")
    commit()
    done = gate(cli, "a.ipynb", "b.ipynb", "c.ipynb")
    errors = [task["error"] for task in done.json["tasks"] if task.get("error")]
    assert done.code == 2
    assert len(errors) == 2, errors  # c.ipynb, on each side
    assert all(f"it writes {path}, and then may read it again" in error for error in errors)
