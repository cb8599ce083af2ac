"""The flags that say what the gate compares with, and what it accepts."""

import functools
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import click

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.gate.rules import Policy
from ubunye_core.store import Store
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import Command, a_limit
from ubunye_nb.cli.result import Result

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff


def counting_rows(policy: Policy, store: Store) -> Policy:
    def diff_rows(change: DatasetChange, rtol: float, atol: float) -> "Diff":
        # Imported late: a gate that passes has no rows to count.
        from ubunye_core.compare.snapshot_diffs import diff_outputs

        return diff_outputs(store, change, rtol, atol)

    return replace(policy, diff_rows=diff_rows)


def with_policy(command: Command) -> Command:
    """Pass the command `baseline` and `policy`. It goes below `with_selector`."""

    @click.option(
        "--baseline",
        metavar="RUN|DIR",
        default="previous",
        help="A run id, a receipt file, an exported folder, or previous (the default).",
    )
    @click.option(
        "--allow-data-change", is_flag=True, help="A changed output warns, and does not fail."
    )
    @click.option(
        "--allow-removed", metavar="TASK[.OUTPUT]", multiple=True, help="Accept this removal."
    )
    @click.option(
        "--max-row-change",
        type=a_limit,
        metavar="SHARE",
        help="Fail if a row count moves by more (0.1 is 10%).",
    )
    @click.option(
        "--max-slowdown", type=a_limit, metavar="SHARE", help="Fail if slower by more than this."
    )
    @click.option(
        "--max-seconds", type=a_limit, metavar="SECONDS", help="Fail if a task takes longer."
    )
    @click.option("--require-replay", is_flag=True, help="Fail if a model call went live.")
    @click.option(
        "--max-llm-cost-increase",
        type=a_limit,
        metavar="SHARE",
        help="Fail if model calls cost this much more.",
    )
    @click.option(
        "--rtol", type=a_limit, default="0", metavar="SHARE", help="Accept floats this close."
    )
    @click.option("--atol", type=a_limit, default="0", metavar="SIZE", help="The same, as a size.")
    @click.option("--strict", is_flag=True, help="Exit 2 if anything could not be compared.")
    @functools.wraps(command)
    def chosen(selector: Selector, **options: Any) -> Result:
        given = {f.name: options.pop(f.name) for f in fields(Policy) if f.name in options}
        policy = counting_rows(Policy(**given), selector.store)
        return command(selector, policy=policy, **options)

    return chosen
