"""One refactor: a plain run says whether it is harmless, and then the gate judges it."""

import re
from configparser import ConfigParser
from dataclasses import dataclass

from mutations.harness import Setup, notebook_of
from mutations.plain import SANITIZER, PlainRun, plain_run
from mutations.product import Gated, gate
from mutations.truth import display_lines

from .choice import Refactor, original


@dataclass(frozen=True)
class Trial:
    refactor: Refactor
    # What the plain run says is wrong with it. Then it is no refactor, and is not gated.
    harm: str | None
    gated: Gated | None = None

    def __str__(self) -> str:
        refactor = self.refactor
        ids = "with ids" if refactor.with_ids else "no ids"
        outcome = self.harm or self.gated or "harmless"
        return f"{refactor.name} ({ids}), {refactor.described}: {outcome}"


def prepare(setup: Setup, name: str) -> PlainRun:
    run = plain_run(original(name), setup.data, None, setup.cache / name)
    if run.error:
        raise RuntimeError(f"{name} fails as it is: {run.error}")
    return run


def trial(setup: Setup, before: PlainRun, refactor: Refactor) -> Trial:
    name = notebook_of(refactor.name)
    after = plain_run(refactor.head, setup.data, None, setup.cache / name)
    harm = after.error or _difference(before, after, refactor.is_reordered)
    if harm or setup.plain_only:
        return Trial(refactor, harm)
    gated = gate(setup, refactor.name, original(name), refactor.head, refactor.with_ids)
    return Trial(refactor, None, gated)


def _difference(before: PlainRun, after: PlainRun, is_reordered: bool) -> str | None:
    for name in before.files | after.files:
        if before.files.get(name) != after.files.get(name):
            return f"{name} differs"
    old, new = (sorted(_shown(run)) if is_reordered else _shown(run) for run in (before, after))
    return None if old == new else "what is shown differs"


def _shown(run: PlainRun) -> list[str]:
    """Return each printed line and display, whatever its cell, less timings and random ids."""
    items = []
    for output in (output for cell in run.outputs for output in cell):
        if "data" in output:
            parts = (display_lines(*part) for part in sorted(output["data"].items()))
            items.append("\n".join(line for part in parts for line in part))
        elif output["name"] == "stdout":
            items += output["text"].splitlines()
    (rules := ConfigParser()).read(SANITIZER)
    for rule in (rules[section] for section in rules.sections()):
        items = [re.sub(rule["regex"], rule["replace"], item) for item in items]
    return items
