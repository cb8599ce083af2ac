"""The seeded files that the notebooks read."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

REGIONS = ["North", "South", "East", "West"]
PRODUCTS = ["lamp", "desk", "chair", "shelf", "rug", "mirror", "stool", "clock", "vase", "bench"]


def write_data(folder: Path) -> None:
    folder.mkdir(parents=True)
    _shop(folder, np.random.default_rng(1))
    _churn(folder, np.random.default_rng(2))


def _shop(folder: Path, rng: np.random.Generator, people: int = 600, rows: int = 5000) -> None:
    customers = pd.DataFrame({"customer_id": range(people), "region": rng.choice(REGIONS, people)})
    customers["segment"] = rng.choice(["consumer", "business", "trade"], people)
    product = rng.choice(len(PRODUCTS), rows, p=np.arange(10, 0, -1) / 55)
    days = np.datetime64("2024-07-03") - rng.integers(0, 120, rows).astype("timedelta64[D]")
    price = rng.uniform(15, 120, len(PRODUCTS)).round(2)[product]
    orders = pd.DataFrame(
        {
            "order_id": range(rows),
            "customer_id": rng.integers(0, people, rows),
            "ordered_on": np.sort(days).astype(str),
            "product": np.array(PRODUCTS)[product],
            "quantity": rng.poisson(2.2, rows),
            "unit_price": np.where(rng.random(rows) < 0.01, rng.integers(400, 700, rows), price),
            "discount": rng.choice([np.nan, 0, 0.05, 0.1, 0.25], rows),
            "ship_days": 1 + rng.poisson(2.8, rows),
            "status": rng.choice(["delivered", "open", "cancelled"], rows, p=[0.85, 0.1, 0.05]),
        }
    )
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        customers.to_sql("customers", database, index=False)
        orders.to_sql("orders", database, index=False)
    targets = pd.DataFrame({"region": REGIONS, "target": [9000, 10_500, 8000, 11_000]})
    targets.to_csv(folder / "targets.csv", index=False)
    returns = orders[["order_id"]].sample(400, random_state=rng)
    returns["days_after"] = rng.integers(1, 45, len(returns))
    returns["reason"] = rng.choice(["damaged", "late", "unwanted"], len(returns))
    returns.to_parquet(folder / "returns.parquet", index=False)


def _churn(folder: Path, rng: np.random.Generator, rows: int = 1200) -> None:
    tenure, tickets = rng.integers(0, 60, rows), rng.poisson(1.5, rows)
    usage, fee = rng.gamma(3, 6, rows).round(1), rng.lognormal(3.4, 0.4, rows).round(2)
    plan = rng.choice(["monthly", "annual", "family"], rows)
    risk = 0.5 * tickets - 0.04 * tenure - 0.07 * usage + 0.02 * fee + (plan == "monthly") - 0.3
    customers = {
        "customer_id": range(rows),
        "age": rng.integers(16, 80, rows),
        "plan": plan,
        "tenure": tenure,
        "tickets": tickets,
        "usage_hours": np.where(rng.random(rows) < 0.05, np.nan, usage),
        "monthly_fee": fee,
        "churned": (rng.logistic(size=rows) < risk).astype(int),
    }
    pd.DataFrame(customers).to_csv(folder / "churn.csv", index=False)
