"""Running snippets in one Python process under the guard of `gate --notebook`."""

import json
import subprocess
import sys

_RUN = """
import asyncio, json, os, subprocess, sys
from ubunye_guard.journal import Journal
from ubunye_guard.settings import Settings
def sh(command):
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)
def _attempt(code):
    try:
        exec(code, globals())
        said = "done"
    except Exception as error:
        said = repr(error)
    notes = Journal(Settings.from_environment().journal).take()
    return [said, [list(note) for note in notes if note.kind != "started"]]
_outcomes = []
for _code, to in json.loads(input()):
    _outcomes.append(_attempt(_code))
print("\\n" + json.dumps(_outcomes), flush=True)
os._exit(0)  # a Connect session's finaliser can wait for ever
"""


def notes_of(scratch, set_up, attempts, **environment):
    """For each `(code, to)`, "done" or its error, and what the guard noted."""
    done = subprocess.run(
        [*scratch.launcher, sys.executable, "-c", set_up + _RUN],
        input=json.dumps([(code, str(to)) for code, to in attempts]),
        capture_output=True,
        text=True,
        timeout=300,
        cwd=scratch.tree,
        env=scratch.environment() | environment,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(attempts, json.loads(done.stdout.splitlines()[-1]), strict=True))


def expect(scratch, set_up, allowed=(), refused=(), to="", **environment):
    """Each of `allowed` runs and is not noted; each of `refused` is noted. They get `to`."""
    allowed, refused = (
        [a if isinstance(a, tuple) else (a, to) for a in s] for s in (allowed, refused)
    )
    found = notes_of(scratch, set_up, allowed + refused, **environment)
    wrong = [a for a in allowed if found[a] != ["done", []]] + [
        a for a in refused if not found[a][1]
    ]
    assert not wrong, "\n".join(f"{attempt}: {found[attempt]}" for attempt in wrong)
    return [found[attempt][1][0] for attempt in refused]
