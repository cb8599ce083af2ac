"""Recording a run's outputs once its body has succeeded: check, hash, write and keep them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ubunye_core.inference.collector import TOO_MANY_FRAMES
from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.registry import is_lazy
from ubunye_core.runtime.body import Output
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.recorder import Recorder

if TYPE_CHECKING:
    from ubunye_core.runtime.run import TaskRun


def _if_changed(recorder: Recorder, name: str, output: Output) -> Output | None:
    """Return an input as an output if a second hash shows that a helper or alias changed it."""
    before = recorder.inputs.get(name)
    if before is None or before.schema_hash is None or is_lazy(output.value):
        return None
    after = recorder.recheck(name, output.value)
    changed = (before.exact_hash, before.columns) != (after.exact_hash, after.columns)
    # Running `add_total(df)` again changes nothing, but df has not stopped being an output.
    with suppress(UbunyeError):
        if not changed and (last := recorder.history.previous(recorder.running)):
            made = {(o.name, o.exact_hash) for o in last.outputs if o.changed_indirectly}
            changed = (name, before.exact_hash) in made
    return replace(output, dataset=after) if changed else None


def record_outputs(run: "TaskRun", quarantined: Mapping[str, Any]) -> None:
    """Record the body's outputs, and the frames that quarantine has replaced or made."""
    recorder, body, plan, targets = run.recorder, run.body, run.plan, run.targets
    outputs = {}
    for name, output in body.outputs(plan).items():
        if output.origin == "saved" and name not in recorder.inputs:
            recorder.tracker(output.value).add_input(name, output.value, True)
        if found := _if_changed(recorder, name, output) if output.origin == "unknown" else output:
            outputs[name] = found
    intermediates = set() if plan.outputs else body.intermediates(outputs) - quarantined.keys()
    outputs |= {name: Output(frame) for name, frame in quarantined.items()}

    to_write = {}
    for name in targets.locations if targets else ():
        to_write[name] = recorder.tracker(outputs[name].value).checkpoint(name, outputs[name].value)

    for tracker in recorder.trackers():
        tracker.hash_inputs()
    hashed = {}
    for name, output in outputs.items():
        if (value := output.value) is None:
            dataset = unmeasured(name, "output", Location("container"), TOO_MANY_FRAMES)
        elif output.dataset:
            dataset, hashed[name] = output.dataset, value
        else:
            tracker = recorder.tracker(value)
            dataset, hashed[name] = tracker.measure_output(name, value, output.requested)
        recorder.outputs[name] = dataset
    # A lazy frame is kept from its sources, which must then be verified, and may be replaced.
    _keep(recorder, {n: v for n, v in hashed.items() if is_lazy(v) and n not in to_write})
    for tracker in recorder.trackers():
        tracker.verify_inputs()
    recorder.outputs |= run.files.outputs(taken=outputs)
    if targets:
        targets.write(to_write)
    # After the user's own writes, which need the disk more, and which Delta may have kept.
    _keep(recorder, hashed | to_write)
    for name, output in outputs.items():
        recorder.outputs[name] = recorder.outputs[name].replace(
            changed_indirectly=output.origin == "unknown", intermediate=name in intermediates
        )


def _keep(recorder: Recorder, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        recorder.outputs[name] = recorder.keep(recorder.outputs[name], value)
