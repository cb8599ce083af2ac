"""Random notebooks, random edits to them, and what a clean Run All makes of them."""

import os
import re
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

FRAMES, NUMBERS = ("a", "b", "c"), ("n", "m")
FILES = ("one.csv", "two.csv")
SOURCE = "in.csv"
SETUP = """import random
import numpy as np
import pandas as pd
a = pd.DataFrame({'v': [1, 2, 3]}); b = a + 1; c = a + 2
n = 1; m = 2; xs = [1]; cfg = {'p': 1, 'q': 2}; arr = np.arange(3)
def f(x): return x
def bump(frame): frame['v'] += 1
random.seed(0)"""
# F and G are frames, N and M numbers, K a constant and P a file. After the bar is what it writes.
STATEMENTS = [
    "F = pd.DataFrame({'v': [K, 2, 3]}) | F",
    "F = G + N | F",
    "F = G[G.v > K].reset_index(drop=True) | F",
    "F = G.clip(upper=K) | F",
    "F = G | F",
    "F = f(G + K) | F",
    "F['v'] += K | F",
    "F['v'] = F.v * N | F",
    "F.loc[F.v > K * 3, 'v'] = 0 | F",
    "bump(F) | F",
    "for _part in (F, G): _part['v'] += K | F G",
    "N = K | N",
    "N += K | N",
    "N = int(F.v.sum()) % 7 + K | N",
    "N = M + len(xs) | N",
    "N = cfg['p'] + K | N",
    "N = int(arr[0]) + K | N",
    "N = random.randrange(9) | N random",
    "if M > K: N = K | N",
    "if M > K: N = N + 1 | N",
    "if M > K: F = F + 1 | F",
    "random.seed(K) | random",
    "xs = [K] | xs",
    "xs.append(N) | xs",
    "xs.reverse() | xs",
    "cfg = {'p': K, 'q': N} | cfg",
    "cfg['q'] = K | cfg",
    "arr = np.arange(3) * N | arr",
    "arr[0] += K | arr",
    "def f(x): return x * N + K | f",
    "print(len(F), N) | ",
    "F.to_csv('P', index=False) | P",
    "F = pd.read_csv('P') | F",
    f"F = pd.read_csv('{SOURCE}') | F",
]
VARIABLES = (*FRAMES, *NUMBERS, "xs", "cfg", "arr")
_NAME = re.compile(r"\w+\.csv|\w+")
_ids = count()


@dataclass(frozen=True)
class Cell:
    id: str
    is_task: bool
    # Each with its `| writes`.
    lines: tuple[str, ...]

    @property
    def body(self):
        return "\n".join(line.partition(" | ")[0] for line in self.lines)

    @property
    def source(self):
        return f"# ubunye: task {self.id}\n" * self.is_task + self.body

    @property
    def writes(self):
        return {name for line in self.lines for name in line.partition(" | ")[2].split()}

    @property
    def mentions(self):
        found = set(_NAME.findall(self.body))
        return found | set(NUMBERS) if "f" in found else found


def random_line(rng):
    fill = {"K": str(rng.randint(1, 4)), "P": rng.choice(FILES)}
    fill |= {key: rng.choice(FRAMES) for key in "FG"} | {key: rng.choice(NUMBERS) for key in "NM"}
    return re.sub(r"\b[FGNMKP]\b", lambda found: fill[found[0]], rng.choice(STATEMENTS))


def random_cell(rng):
    lines = tuple(random_line(rng) for _ in range(rng.choice([1, 1, 2, 3])))
    return Cell(f"c{next(_ids)}", rng.random() < 0.5, lines)


def random_notebook(rng, size, folder):
    cells = [Cell("setup", False, (SETUP,)), Cell("first", True, ("c = c + 1 | c",))]
    while len(cells) < size + 2:
        if run_all([*cells, cell := random_cell(rng)], folder):
            cells.append(cell)
    return cells


def edited(rng, cell):
    lines = list(cell.lines)
    at = rng.randrange(len(lines))
    other_constant = re.sub(r"(?<![\w\[])[1-4]\b", str(rng.randint(1, 4)), lines[at], count=1)
    lines[at] = other_constant if rng.random() < 0.6 else random_line(rng)
    return replace(cell, lines=tuple(lines))


def run_all(cells, folder):
    """Return the variables after each cell, by its id, or None if a cell fails."""
    import random

    for name in FILES:
        Path(folder, name).unlink(missing_ok=True)
    namespace, after, state = {"print": lambda *_: None}, {}, random.getstate()
    try:
        with _inside(folder):
            for cell in cells:
                exec(cell.body, namespace)
                after[cell.id] = deepcopy({name: namespace[name] for name in VARIABLES})
    except FileNotFoundError:
        return None
    finally:
        random.setstate(state)
    return after


def reached(cells, touched, names):
    """Return the ids of the cells that a change to these cells or names could reach."""
    may_share = any(re.search(r"^[abc] = [abc]$", cell.body, re.MULTILINE) for cell in cells)
    found, names = set(), set(names)
    for cell in cells:
        names |= set(FRAMES) if may_share and names & set(FRAMES) else set()
        uses = (
            cell.mentions | set(FRAMES)
            if may_share and cell.mentions & set(FRAMES)
            else cell.mentions
        )
        if cell.id in touched or uses & names:
            found.add(cell.id)
            names |= cell.writes
            # What calls `bump` may have changed any frame that it reads.
            names |= (
                cell.mentions & {*FRAMES, "xs", "cfg", "arr"} if "bump" in cell.mentions else set()
            )
    return found


@contextmanager
def _inside(folder):
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
