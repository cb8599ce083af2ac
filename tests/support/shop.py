"""An ordinary notebook of a shop's orders, recorded in a real kernel."""

import json

import numpy as np
import pandas as pd

from support.open_notebook import OpenNotebook

CELLS = {
    "settings": "FLOOR = 5\nRATE = 2",
    "load": 'orders = pd.read_csv("orders.csv")\nstaff = pd.read_csv("staff.csv")\norders.head()',
    "clean": 'kept = orders[orders.amount > FLOOR].copy()\nkept["fee"] = kept.units * RATE',
    "numbers": "revenue = kept.amount.sum()\nfees = kept.fee.sum()\nheads = len(staff)",
}


def orders(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "order": np.arange(rows) + seed * rows,
            "region": random.choice(["north", "south", "east", "west", "centre"], rows),
            "channel": random.choice(["web", "shop", "phone"], rows),
            "units": random.integers(1, 9, rows),
            "amount": random.gamma(4, 10, rows).round(2),
        }
    )


def raised(frame, by=7, **where):
    chosen = (frame[list(where)] == pd.Series(where)).all(axis="columns")
    return frame.assign(amount=frame.amount + by * chosen)


def why(kernel, words):
    return json.loads(kernel.ok(f"%ubunye why {words} --json").stdout)


class Shop(OpenNotebook):
    def __init__(self, kernel, cells=CELLS, auto=True):
        self.kernel = kernel
        self.write("orders", orders())
        self.write("staff", pd.DataFrame({"desk": range(4)}))
        kernel.ok("%ubunye auto" if auto else "pass")
        super().__init__(kernel, cells)

    def write(self, name, frame):
        frame.to_csv(self.kernel.folder / f"{name}.csv", index=False)

    def change(self, *edits):
        """Replace each old text with its new one, wherever it is, and Run All."""
        cells = dict(self.cells)
        for old, new in edits:
            (key,) = [key for key, text in cells.items() if old in text]
            cells[key] = cells[key].replace(old, new)
        self.save(cells)
        self.run_all()

    def why(self, words):
        return why(self.kernel, words)

    def causes(self, words):
        """Each cause's words, with the names of the steps on its path."""
        found = self.why(words)
        names = [step["name"] for step in found["steps"]]
        return {c["change"]: [names[n] for n in c["path"]] for c in found["causes"]}
