"""How the models that two runs logged differ."""

import re
from dataclasses import dataclass

from ubunye_core.compare.changes import by_name
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import METRIC
from ubunye_core.model.receipt import Dataset, ModelRun, Receipt

_TIMING = re.compile(r"(?i)(^|[\W_])(time|duration|elapsed|runtime|s|secs?|seconds)$")


@dataclass(frozen=True)
class Move:
    model: str
    # "metric", "parameter" or "artifact".
    kind: str
    name: str
    before: object
    after: object

    @property
    def by(self) -> float | None:
        """How far a metric moved, if both runs have it."""
        old, new = self.before, self.after
        if self.kind == "metric" and isinstance(old, float) and isinstance(new, float):
            return new - old
        return None


def model_moves(before: Receipt, after: Receipt) -> list[Move]:
    """Return every metric, and the parameters and artifacts that differ."""
    old, new, moves = _models(before), _models(after), []
    for model in new | old:
        was, now = (side.get(model, ModelRun(name=model)) for side in (old, new))
        for name in now.metrics | was.metrics:
            moves.append(Move(model, "metric", name, was.metrics.get(name), now.metrics.get(name)))
        for name in now.params | was.params:
            if (values := (was.params.get(name), now.params.get(name)))[0] != values[1]:
                moves.append(Move(model, "parameter", name, *values))
        if was.artifact_hash != now.artifact_hash:
            hashes = (run.artifact_hash and run.artifact_hash[7:19] for run in (was, now))
            moves.append(Move(model, "artifact", "hash", *hashes))
    return moves


def _metrics(run: Receipt) -> dict[str, float | None]:
    """Return the logged metrics as `model.metric`, without the time that the run took to fit."""
    return {
        f"{model}.{name}": value
        for model, logged in _models(run).items()
        for name, value in logged.metrics.items()
        if not (_TIMING.search(name) and 0 <= (value or 0) <= (run.duration_sec or 0))
    }


def with_metrics(run: Receipt) -> Receipt:
    """Return the run with an output for each logged metric, so that it is judged as one."""
    if not run.model_runs:
        return run
    blank = Dataset(name="", direction="output", format=METRIC, location=METRIC, kind="value")
    taken = {output.name for output in run.outputs}
    found = [
        blank.replace(name=name, number=value, data_hash=digest(value), hash_method=METRIC)
        for name, value in _metrics(run).items()
        if name not in taken
    ]
    return run.replace(outputs=[*run.outputs, *found]) if found else run


def _models(run: Receipt) -> dict[str, ModelRun]:
    """Return the models by name. A name that repeats, as in a loop over folds, is numbered."""
    named = by_name(run.models).items()
    return {name if n == 1 else f"{name}#{n}": model for (name, n), model in named}
