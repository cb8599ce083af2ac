"""Random notebooks and edits give the same variables, output and files with the cache as without."""

import os
import random

import pytest
from support.notebooks import FILES, FRAMES, SOURCE, VARIABLES, edited, random_notebook, run_all

FIRST, SEEDS = int(os.environ.get("FIRST_SEED", "0")), int(os.environ.get("NOTEBOOKS", "8"))
HASHES = f"[__import__('ubunye_core').fingerprint(eval(v)).exact_hash for v in {VARIABLES}]"
SHARED = f"[eval(x) is eval(y) for x in {FRAMES} for y in {FRAMES}]"


def outcome(kernel, cells, order, flag):
    """Run the cells in this order from an empty namespace, and return all that they leave."""
    kernel.ok("%reset -f")
    printed = [kernel.task(cells[at].body, f"{cells[at].id} --quiet {flag}").stdout for at in order]
    files = [path.exists() and path.read_text() for path in map(kernel.folder.joinpath, FILES)]
    return printed, kernel.value(f"[{HASHES}, {SHARED}, random.random()]"), files


@pytest.mark.parametrize("seed", range(FIRST, FIRST + SEEDS))
def test_the_cache_changes_nothing(kernel, tmp_path, seed):
    rng, clean = random.Random(seed), tmp_path / "clean"
    clean.mkdir()
    for folder in (clean, kernel.folder):
        (folder / SOURCE).write_text("v\n1\n5\n9\n")
    cells = random_notebook(rng, rng.randint(4, 7), clean)
    for _ in range(3):
        # A user also runs some cells again, out of order.
        order = [*range(len(cells)), *(rng.randrange(1, len(cells)) for _ in range(2))]
        story = "\n".join(f"[{at}] {cells[at].body}" for at in order)
        assert outcome(kernel, cells, order, "--cache") == outcome(kernel, cells, order, ""), story
        changed = list(cells)
        changed[at] = edited(rng, cells[at := rng.randrange(1, len(cells))])
        cells = changed if run_all(changed, clean) else cells
        if rng.random() < 0.3:
            (kernel.folder / SOURCE).write_text(f"v\n{rng.randint(1, 9)}\n2\n3\n")
    assert any("cached" in receipt for receipt in kernel.receipts())
