"""The flags that say what the gate accepts, and how they override the policy's file."""

from dataclasses import replace
from typing import Any

import click

from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy, load_policy
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import a_limit, is_given, option, stacked, switch

with_policy = stacked(
    option(
        "--baseline",
        "RUN|DIR",
        "A run id, a receipt file, an exported folder, or previous (the default).",
    ),
    switch("allow-data-change", "A changed output warns, and does not fail."),
    option("--allow-removed", "TASK[.OUTPUT]", "Accept this removal.", multiple=True),
    option("--max-row-change", "SHARE", "Fail if a row count moves by more (0.1 is 10%).", a_limit),
    switch("fail-on-unusual", "On a new date, fail on unusual data and not on every change."),
    option("--max-slowdown", "SHARE", "Fail if slower by more than this.", a_limit),
    option("--max-seconds", "SECONDS", "Fail if a task takes longer.", a_limit),
    switch("require-replay", "Fail if a model call went live."),
    option("--max-llm-cost-increase", "SHARE", "Fail if model calls cost this much more.", a_limit),
    option("--rtol", "SHARE", "Accept floats this close.", a_limit),
    option("--atol", "SIZE", "The same, as a size.", a_limit),
    switch("strict", "Exit 2 if anything could not be compared."),
)


def policy_flags() -> dict[str, Any]:
    """Return the value of each flag that was typed and that overrides a field of the policy."""
    params = click.get_current_context().params
    return {k: value for k, value in params.items() if k in Policy.model_fields and is_given(k)}


def chosen_policy(selector: Selector) -> tuple[Selector, Policy]:
    """Return the tasks to gate and the policy, with flags over keys. Raises UbunyeError."""
    policy, flags = load_policy(selector.store.root), selector.pattern
    keys = TaskPattern.qualified(
        None if flags.task else policy.task, policy.usecase, policy.package
    )
    given = {part: name for part, name in vars(flags).items() if name is not None}
    pattern = replace(keys, **given)
    return replace(selector, pattern=pattern), policy.model_copy(update=policy_flags())
