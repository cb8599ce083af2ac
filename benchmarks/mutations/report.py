"""The scores as Markdown, and each case that went wrong."""

from collections.abc import Mapping, Sequence

from .markdown import print_list, print_table, share
from .product import Gated
from .trials import Original, Trial, things
from .truth import Effect


def report(
    originals: Sequence[Original], unchanged: Mapping[str, Sequence[Gated]], trials: Sequence[Trial]
) -> None:
    changed = [trial for trial in trials if trial.effect is Effect.CHANGED]
    print_table(
        "Notebook | Edits that changed a result | Gate caught | With the right cause "
        "| And no other | Exit 2 | nbval caught",
        *(_score(o.name, [t for t in changed if t.name.startswith(o.name)]) for o in originals),
        _score("all", changed),
    )
    print_table(
        f"Of {len(trials)} edits, those that | Count | Gate failed | Exit 2 | nbval failed",
        *(_tally(effect, [t for t in trials if t.effect is effect]) for effect in Effect),
    )
    print_table(
        "Unchanged | Gate failed or could not judge | Gate warned | nbval failed",
        *(_quiet(original, unchanged[original.name]) for original in originals),
    )
    if noisy := [name for name, runs in unchanged.items() if any(r.exit_code == 1 for r in runs)]:
        print(f"\nThe gate fails unchanged on {', '.join(noisy)}, so a catch there proves nothing.")
    if broken := sum(t.gated.exit_code is None for t in trials if t.gated):
        print(f"\n{broken} gates crashed. None of them counts as a catch.")
    print_list("Missed", (_case(t) for t in changed if t.gated and not t.caught))
    doubted = [t for t in changed if t.caught and not (t.right_roots and all(t.right_roots))]
    print_list("Other causes", (f"{_title(t)}\n  - {t.gated.roots}" for t in doubted if t.gated))
    for effect in Effect:
        if effect is not Effect.CHANGED:
            found = (_case(trial) for trial in trials if trial.effect is effect)
            print_list(f"Edits that {effect.value}", found)
    noise = (
        f"{name}: {said}"
        for name, runs in unchanged.items()
        for run in runs
        for said in (*run.failures, *run.warnings, *filter(None, [run.error]))
    )
    print_list("Said of an unchanged notebook", dict.fromkeys(noise))
    left_out = (
        f"{original.name}, {name}: `{things(original.run)[name][index].strip()[:80]}`"
        for original in originals
        for name, index in sorted(original.volatile)
    )
    print_list("Lines that differ between plain runs, and so are not in the ground truth", left_out)


def _score(name: str, trials: Sequence[Trial]) -> str:
    gated = [trial for trial in trials if trial.gated]
    caught = share([trial.caught for trial in gated])
    right = share([trial.caught and any(trial.right_roots) for trial in gated])
    alone = share([trial.caught and set(trial.right_roots) == {True} for trial in gated])
    nbval = share([trial.nbval_failed for trial in trials])
    return f"{name} | {len(trials)} | {caught} | {right} | {alone} | {_exits(trials, 2)} | {nbval}"


def _tally(effect: Effect, trials: Sequence[Trial]) -> str:
    nbval = "" if effect is Effect.CRASHED else sum(trial.nbval_failed for trial in trials)
    return f"{effect.value} | {len(trials)} | {_exits(trials, 1)} | {_exits(trials, 2)} | {nbval}"


def _quiet(original: Original, runs: Sequence[Gated]) -> str:
    failed, warned = [run.exit_code != 0 for run in runs], [bool(run.warnings) for run in runs]
    counts = (f"{sum(flags)} of {len(flags)}" for flags in (failed, warned, original.nbval_failed))
    return " | ".join([original.name, *counts])


def _exits(trials: Sequence[Trial], code: int) -> str:
    codes = [trial.gated.exit_code for trial in trials if trial.gated]
    return str(codes.count(code)) if codes else ""


def _title(trial: Trial) -> str:
    return f"{trial.name}, {trial.edit}"


def _case(trial: Trial) -> str:
    lines = [_title(trial)]
    if trial.evidence:
        lines.append(f"plain run: {', '.join(trial.evidence)}")
    if trial.gated:
        lines.append(str(trial.gated))
    return "\n  - ".join(lines)
