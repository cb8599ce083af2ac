"""What a new user gets wrong first is answered with the next step."""

from support.commands import git, write_unmarked
from support.repositories import commit


def test_a_gate_with_no_flags_and_no_receipts_names_the_command_to_start_with(cli):
    cli("gate").refused("ubunye-nb gate --base HEAD")


def test_a_missing_package_is_not_taken_for_a_missing_file(cli):
    git("init", "-b", "master")
    write_unmarked("a.ipynb", "import a_package_that_is_not_here")
    commit()
    done = cli("gate", "--base", "HEAD", "--notebook", "a.ipynb")
    assert "Install the package beside ubunye-nb" in done.out, done
