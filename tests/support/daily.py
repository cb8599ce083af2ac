"""Daily tables, and runs of them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

import ubunye_core
from ubunye_core.gate.review import review
from ubunye_core.store import Store
from ubunye_nb.ui.documents.card import card_line

MONDAY = date(2026, 3, 2)


def day(number):
    return MONDAY + timedelta(number)


def orders(number, growth=1.0):
    """A day's orders. A weekend has a third as many, with larger amounts."""
    rng, is_weekend = np.random.default_rng(number), number % 7 >= 5
    rows = rng.poisson((300 if is_weekend else 900) * growth**number)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 100_000 * (number + 1),
            "placed": pd.Timestamp(day(number))
            + pd.to_timedelta(rng.integers(0, 86_400, rows), "s"),
            "month": day(number).month,
            "label": f"{day(number):%B}",
            "country": rng.choice(["Kenya", "Ghana", "Chad"], rows, p=[0.5, 0.3, 0.2]),
            "amount": rng.lognormal(3 + is_weekend, 0.3, rows) * growth**number,
        }
    )


def broken(table):
    return table.assign(amount=table.amount * 100, country=table.country.mask(table.index % 5 < 3))


def run_on(number, value=None, name="orders", **options):
    """Record a run for the day with this number, or with no dt if that is None."""
    with ubunye_core.task(
        "load", dt=None if number is None else str(day(number)), **options
    ) as run:
        run.output(name, orders(number) if value is None else value)
    return run.receipt


def card_of(receipt):
    store = Store()
    reviewed = review(store, store.history_of(receipt), receipt, store.private.number)
    return "".join(span.text for span in card_line(reviewed).spans)
