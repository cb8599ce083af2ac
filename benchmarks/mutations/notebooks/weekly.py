# type: ignore
# %%
import json
import sqlite3
from pathlib import Path

import altair as alt
import duckdb
import matplotlib.pyplot as plt
import pandas as pd
import plotly.express as px
import polars as pl
import seaborn as sns

sns.set_theme(style="whitegrid")

# %%
WEEK_END = "2024-06-30"
LOOKBACK_WEEKS = 8
LATE_DAYS = 4
TOP_N = 5

OUT = Path("out")
OUT.mkdir(exist_ok=True)
con = sqlite3.connect("data/shop.db")

# %%
week_end = pd.Timestamp(WEEK_END)
since = week_end - pd.Timedelta(weeks=LOOKBACK_WEEKS)

orders = pd.read_sql(
    """
    SELECT o.order_id, o.customer_id, o.ordered_on, o.product, o.quantity, o.unit_price,
           o.discount, o.ship_days, c.region, c.segment
    FROM orders o JOIN customers c USING (customer_id)
    WHERE o.status <> 'cancelled' AND o.quantity > 0
      AND o.ordered_on > ? AND o.ordered_on <= ?
    ORDER BY o.order_id
    """,
    con,
    params=(str(since.date()), WEEK_END),
    parse_dates=["ordered_on"],
)
print(f"{len(orders):,} orders since {since:%d %b}")
orders.head()

# %%
orders["discount"] = orders["discount"].fillna(0)
orders["revenue"] = (orders.quantity * orders.unit_price * (1 - orders.discount)).round(2)
orders["week"] = orders.ordered_on.dt.to_period("W").dt.start_time
orders["late"] = orders.ship_days > LATE_DAYS
# a few test orders have silly prices
orders = orders[orders.unit_price < 500]

# %%
weekly = orders.groupby("week").agg(
    revenue=("revenue", "sum"),
    orders=("order_id", "count"),
    customers=("customer_id", "nunique"),
    late_rate=("late", "mean"),
)
weekly["trend"] = weekly.revenue.rolling(3, min_periods=1).mean()
weekly.tail(4)

# %%
this_week, last_week = weekly.iloc[-1], weekly.iloc[-2]
growth = this_week.revenue / last_week.revenue - 1
latest = orders[orders.week == weekly.index.max()]
basket = latest.revenue.mean()

print(f"Revenue     {this_week.revenue:>10,.0f}  ({growth:+.1%} on last week)")
print(f"Avg basket  {basket:>10.2f}")
print(f"Late        {this_week.late_rate:>10.1%}")
if this_week.late_rate > 0.25:
    print("!! late deliveries above target")

# %%
fig, ax = plt.subplots(figsize=(7, 3))
ax.plot(weekly.index, weekly.revenue / 1000, marker="o", label="Revenue")
ax.plot(weekly.index, weekly.trend / 1000, linestyle="--", linewidth=1.5, label="Trend")
ax.set_title("Weekly revenue")
ax.set_ylabel("thousands")
ax.legend()
fig.savefig(OUT / "revenue.png", dpi=80)
plt.show()

# %%
by_region = duckdb.sql("""
    SELECT c.region, COUNT(DISTINCT c.customer_id) AS customers,
           ROUND(SUM(c.revenue), 2) AS revenue, AVG(c.ship_days) AS ship_days,
           MAX(t.target) AS target
    FROM latest c JOIN read_csv('data/targets.csv') t ON c.region = t.region
    GROUP BY c.region
    ORDER BY revenue DESC
""").df()
by_region["attainment"] = by_region.revenue / by_region.target

# %%
(
    by_region.style.format({"revenue": "{:,.0f}", "ship_days": "{:.1f}", "attainment": "{:.0%}"})
    .map(lambda v: "color: red" if v < 0.95 else "", subset=["attainment"])
    .set_caption("Regions against target")
    .hide(axis="index")
)

# %%
returns = pl.scan_parquet("data/returns.parquet").filter(pl.col("days_after") <= 30).collect()
products = (
    pl.from_pandas(orders[["order_id", "product", "quantity", "revenue"]])
    .join(returns, on="order_id", how="left")
    .group_by("product")
    .agg(
        pl.col("quantity").sum().alias("units"),
        pl.col("revenue").sum().round(2),
        pl.col("reason").is_not_null().mean().alias("return_rate"),
    )
    .filter(pl.col("units") >= 150)
    .sort("revenue", descending=True)
)
products.head(TOP_N)

# %%
px.bar(
    products.sort("return_rate").to_pandas(),
    x="product",
    y="return_rate",
    title="Return rate by product",
    height=350,
)

# %%
shipping = orders.pivot_table(index="region", columns="segment", values="ship_days", aggfunc="mean")
plt.figure(figsize=(5, 3))
sns.heatmap(shipping, annot=True, fmt=".1f", cmap="Reds", vmin=2, cbar=False)
plt.title("Days to ship")

# %%
daily = latest.groupby(["ordered_on", "segment"], as_index=False).revenue.sum()
alt.Chart(daily).mark_area(opacity=0.7).encode(
    x="ordered_on:T", y="revenue:Q", color="segment:N"
).properties(title="This week by day", width=400)

# %%
lapsed = pd.read_sql(
    """
    SELECT customer_id, MAX(ordered_on) AS last_order, COUNT(*) AS orders,
           ROUND(SUM(quantity * unit_price), 2) AS spend
    FROM orders
    WHERE status = 'delivered'
    GROUP BY customer_id
    HAVING last_order < '2024-06-01' AND COUNT(*) >= 3
    ORDER BY spend DESC
    LIMIT 25
    """,
    con,
)
lapsed.to_csv(OUT / "call_list.csv", index=False)

# %%
for segment, group in latest.groupby("segment"):
    best = group.groupby("product").revenue.sum().nlargest(2)
    big = (group.revenue >= 200).sum()
    print(f"{segment}: {', '.join(best.index)} lead; {big} large orders")

# %%
products.write_csv(OUT / "products.csv")
summary = {
    "week_end": WEEK_END,
    "revenue": round(float(this_week.revenue), 2),
    "growth": round(float(growth), 4),
    "median_discount": float(latest.discount[latest.discount > 0].median()),
    "behind_target": sorted(by_region.region[by_region.attainment < 1]),
}
with open(OUT / "summary.json", "w") as f:
    json.dump(summary, f, indent=2)

# %%
kpis = by_region.assign(week_end=WEEK_END).sort_values("region")
kpis.to_sql("weekly_kpis", con, if_exists="replace", index=False)
con.execute("DROP TABLE IF EXISTS slow_orders")
con.execute("""
    CREATE TABLE slow_orders AS
    SELECT order_id, ship_days FROM orders WHERE ship_days >= 9 ORDER BY ship_days DESC
""")
con.commit()
con.close()
