"""Recording a run's outputs once its body has succeeded: check, hash, write and keep them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import TYPE_CHECKING, Any

from ubunye_core.inference.collector import parameter_digest
from ubunye_core.inference.paths import holds_figure
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset
from ubunye_core.model.redaction import is_secret_result
from ubunye_core.plugins.registry import adapter_of, is_lazy
from ubunye_core.runtime.body import Output
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.recorder import Recorder

if TYPE_CHECKING:
    from ubunye_core.runtime.run import TaskRun


def _if_changed(run: "TaskRun", name: str, output: Output) -> Output | None:
    """Return what was read as an output, if a second hash shows that it was changed in place."""
    recorder, value = run.recorder, output.value
    before, parameter = recorder.inputs.get(name), recorder.dependencies.parameters.get(name)
    if before and (before.schema_hash or before.data_hash) and not is_lazy(value):
        after, then = recorder.recheck(name, value), before.exact_hash
        changed = (then, before.columns) != (after.exact_hash, after.columns)
        output = replace(output, dataset=after)
    elif parameter and not issubclass(type(value), Number | str):
        then = parameter.digest
        changed = then != parameter_digest(name, value, run.body.namespace)
    else:
        return None
    # Running `add_total(df)` again changes nothing, but df has not stopped being an output.
    with suppress(UbunyeError):
        if not changed and (last := recorder.history.previous(recorder.running)):
            made = (o for o in last.outputs if o.changed_indirectly and o.name == name)
            changed = any(then in (o.exact_hash, o.parameter_hash) for o in made)
    return output if changed else None


def record_outputs(run: "TaskRun", quarantined: Mapping[str, Any]) -> None:
    """Record the body's outputs, and the frames that quarantine has replaced or made."""
    recorder, body, plan, targets = run.recorder, run.body, run.plan, run.targets
    outputs = {}
    for name, output in body.outputs(plan).items():
        if output.origin == "saved" and not (
            name in recorder.inputs or _is_private(run, name, output)
        ):
            recorder.tracker(output.value).add_input(name, output.value, True)
        if found := _if_changed(run, name, output) if output.origin == "unknown" else output:
            outputs[name] = found
    outputs = outputs if plan.outputs else body.with_roles(outputs)
    outputs |= {name: Output(frame) for name, frame in quarantined.items()}

    to_write = {}
    for name in targets.locations if targets else ():
        to_write[name] = recorder.tracker(outputs[name].value).checkpoint(name, outputs[name].value)

    for tracker in recorder.trackers():
        tracker.hash_inputs()
    hashed = {}
    for name, output in outputs.items():
        if _is_private(run, name, output):
            at, why = Location(adapter_of(output.value).name), "it may be a secret"
            dataset = unmeasured(name, "output", at, why).replace(kind="value")
            outputs[name] = replace(output, intermediate=True, volatile=True)
        elif output.dataset:
            dataset, hashed[name] = output.dataset, output.value
        else:
            tracker = recorder.tracker(output.value)
            dataset, hashed[name] = tracker.measure_output(name, output.value, output.requested)
        recorder.outputs[name] = dataset
    hashed = {name: value for name, value in hashed.items() if not outputs[name].volatile}
    # A lazy frame is kept from its sources, which must then be verified, and may be replaced.
    _keep(recorder, {n: v for n, v in hashed.items() if is_lazy(v) and n not in to_write})
    for tracker in recorder.trackers():
        tracker.verify_inputs()
    handed_out = run.displays.outputs()
    handed_out |= run.files.outputs(taken={*outputs, *handed_out})
    recorder.outputs |= handed_out
    if targets:
        targets.write(to_write)
    # After the user's own writes, which need the disk more, and which Delta may have kept.
    _keep(recorder, hashed | to_write)
    has_figure = any(dataset.kind in ("figure", "file") for dataset in handed_out.values())
    for name, output in outputs.items():
        # In `fig, ax = plt.subplots()`, the result is the picture that is shown or saved.
        if has_figure and not output.requested and holds_figure(output.value):
            output = replace(output, intermediate=True)
        recorder.outputs[name] = _with_role(recorder.outputs[name], output, body.namespace)


def _with_role(dataset: Dataset, output: Output, namespace: Mapping[str, Any]) -> Dataset:
    is_plain = dataset.kind in ("value", "object") and dataset.data_hash
    return dataset.replace(
        changed_indirectly=output.origin == "unknown",
        intermediate=output.intermediate,
        read_later=output.read_later if output.intermediate else None,
        incidental=output.incidental or None,
        never_compared=output.volatile or None,
        parameter_hash=parameter_digest(dataset.name, output.value, namespace)
        if is_plain
        else None,
    )


def _is_private(run: "TaskRun", name: str, output: Output) -> bool:
    """Return whether it is named like a secret, or is an environment variable that the run read."""
    cls, labels = type(output.value), run.recorder.dependencies.hidden
    names = (label.removeprefix(ENVIRONMENT_VARIABLE) for label in labels)
    read = map(os.environ.get, names)
    if cls is str and not output.requested and output.value in read:
        return True
    # `sig = 0.05` and `counts["pass"]` are results, so a number is never taken for a secret.
    is_number = issubclass(cls, Number) or cls.__module__ == "numpy"
    is_opaque = adapter_of(output.value).kind in ("value", "object") and not is_number
    return is_opaque and is_secret_result(name, output.value)


def _keep(recorder: Recorder, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        recorder.outputs[name] = recorder.keep(recorder.outputs[name], value)
