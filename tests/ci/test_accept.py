"""From an unedited notebook to a verdict, and from the verdict to an acceptance."""

import re
from pathlib import Path

import pytest
from junitparser import JUnitXml
from support.commands import git, write_unmarked
from support.repositories import PEOPLE, commit

CELLS = [
    "import pandas as pd\nimport rules",
    "## Clean",
    "people = pd.read_csv('people.csv')\nadults = people[people.age >= rules.FLOOR]",
    "## Headline",
    "mean_age = adults.age.mean()",
    "adults.to_csv('adults.csv', index=False)",
    "oldest = people.age.max()",
]


@pytest.fixture(autouse=True)
def repository(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    git("init", "-b", "main")
    Path(".gitignore").write_text("people.csv\n")
    Path("people.csv").write_text(PEOPLE)
    Path("rules.py").write_text("FLOOR = 18\n")
    write_unmarked("weekly.ipynb", *CELLS)
    commit()
    git("switch", "-c", "change")


def test_an_edit_fails_until_it_is_accepted_on_any_data_and_a_further_edit_fails_again(
    cli, tmp_path
):
    Path("rules.py").write_text("FLOOR = 30\n")
    done = cli("gate", "--base", "main", "--junit", str(tmp_path / "j.xml"))
    assert done.code == 1
    assert [re.sub(r"\s+", " ", row) for row in done.out.splitlines()[1:]] == [
        "",
        " rules.py: FLOOR 18 → 30",
        ' └ adults 2 -> 1 row: 1 row removed cell 3, "Clean"',
        ' ├ mean_age 28 → 34 cell 5, "Headline"',
        ' └ adults.csv 2 -> 1 row: 1 row removed cell 6, "Headline"',
        "",
        'If this is intended: ubunye-nb accept --base main -m "why"',
    ]
    assert done.out.startswith("✗ weekly.ipynb: 1 edit changed 2 of 3 results since main")
    cases = [case for suite in JUnitXml.fromfile(str(tmp_path / "j.xml")) for case in suite]
    assert (cases[0].name, cases[0].is_passed) == ("rules.py: FLOOR changed", False)
    assert len({case.name for case in cases}) == len(cases)

    # It also covers a removal.
    write_unmarked("weekly.ipynb", *CELLS[:-1])
    accepted = cli("accept", "--base", "main", "-m", 'The "floor" is 30')
    assert accepted.code == 0, accepted
    (file,) = Path(".ubunye-accepted").iterdir()
    assert len(file.read_text().splitlines()) < 25
    commit()

    Path("people.csv").write_text(PEOPLE + "Dana,25\nEli,61\n")
    done = cli("gate", "--base", "main")
    assert done.code == 0, done
    assert 'accepted: The "floor" is 30' in done.out
    assert "35.5 → 47.5" in done.out

    write_unmarked("weekly.ipynb", *(cell.replace(".mean()", ".min()") for cell in CELLS[:-1]))
    tasks = cli("gate", "--base", "main", "--json").json["tasks"]
    assert [task["cell"] for task in tasks if not task["ok"]] == [5]


def test_an_acceptance_outlasts_an_unrelated_edit_and_excuses_nothing_once_the_base_has_it(cli):
    write = "with open('floor.txt', 'w') as file:\n    file.write(str(rules.FLOOR))"
    write_unmarked("weekly.ipynb", "import rules", write)
    commit()
    Path("rules.py").write_text("FLOOR = 30\n")
    assert cli("accept", "--base", "HEAD", "-m", "intended").code == 0
    write_unmarked("weekly.ipynb", "import rules", "other = 1 + rules.FLOOR", write)
    Path("notes.py").write_text("# Nothing imports this.\n")
    assert (done := cli("gate", "--base", "HEAD")).code == 0, done

    Path("rules.py").write_text("FLOOR = 18\n")
    write_unmarked("weekly.ipynb", "import rules", write)
    commit()
    Path("rules.py").write_text("FLOOR = 30\n")
    assert cli("gate", "--base", "HEAD").code == 1


def test_a_crash_comes_first_and_cannot_be_accepted(cli):
    write_unmarked("weekly.ipynb", *CELLS[:4], "adults.nope", *CELLS[5:])
    done = cli("accept", "--base", "main", "-m", "intended")
    assert done.code == 1
    assert (
        done.out
        == '✗ weekly.ipynb: Cell 5, "Headline" (adults.nope) failed: AttributeError (its message may quote rows: --show-rows prints it)\n'
    )
    assert not Path(".ubunye-accepted").exists()


def test_times_and_unseeded_draws_pass_and_what_is_beside_them_is_still_compared(cli):
    def cells(bonus):
        return [
            "import os, time, numpy as np, pandas as pd\npeople = pd.read_csv('people.csv')",
            f"stamped = people.assign(loaded_at=pd.Timestamp.now(), age=people.age + {bonus})",
            "start = time.time()\nprint(f'{len(people)} rows in {time.time() - start} s')",
            "picked = people.sample(20, replace=True)\nnoise = np.random.default_rng().random(3)",
            "luck = int.from_bytes(os.urandom(4), 'big')",
        ]

    write_unmarked("weekly.ipynb", *cells(0))
    commit()
    done = cli("gate", "--notebook", "weekly.ipynb", "--base", "HEAD", "--json")
    warned = [f["output"] for t in done.json["tasks"] for f in t["findings"] if f["status"] != "ok"]
    assert (done.code, warned) == (0, ["luck"])
    write_unmarked("weekly.ipynb", *cells(1)[:-1], "luck = int.from_bytes(os.urandom(5), 'big')")
    tasks = cli("gate", "--base", "HEAD", "--json").json["tasks"]
    assert [(t["cell"], "error" in t) for t in tasks if not t["ok"]] == [(2, False), (5, True)]


@pytest.mark.parametrize(
    ("words", "phrase"),
    [("--base main", '-m "why"'), ("-m why", "Say what to accept against")],
)
def test_a_mistake_is_one_line(cli, words, phrase):
    cli("accept", *words.split()).refused(phrase)
