"""Text notebooks and scripts, through the commands."""

from pathlib import Path

import jupytext.cli
from support.commands import git
from support.repositories import commit

PAIRED = """\
# %% [markdown]
# # Totals

# %%
prices = [2, 3]

# %%
# ubunye: task total
total = sum(prices)
"""


def test_a_pair_whose_ipynb_git_ignores_is_gated_by_its_text_file_once_they_agree(cli):
    git("init", "-b", "main")
    Path(".gitignore").write_text("*.ipynb\n")
    Path("a.py").write_text(PAIRED)
    jupytext.cli.jupytext(["--set-formats", "ipynb,py:percent", "a.py"])
    commit()
    Path("a.py").write_text(Path("a.py").read_text().replace("sum(", "max("))
    for command in (["run"], ["gate", "--base", "main", "--notebook"]):
        ended = cli(*command, "a.ipynb")
        assert ended.code == 2
        assert all(word in ended.err for word in ("a.py", "a.ipynb", "jupytext --sync"))

    jupytext.cli.jupytext(["--sync", "a.py"])
    gated = cli("gate", "--base", "main", "--notebook", "a.ipynb", "--json")
    findings = [finding for task in gated.json["tasks"] for finding in task["findings"]]
    assert gated.code == 1
    assert [finding["output"] for finding in findings if finding["status"] == "fail"] == ["total"]


def test_a_script_that_exits_with_an_error_fails_and_goes_no_further(cli):
    Path("job.py").write_text(
        "open('first', 'w').close()\nexit(1)\n\nopen('second', 'w').close()\n"
    )
    assert cli("run", "job.py").code == 1
    assert (Path("first").exists(), Path("second").exists()) == (True, False)
