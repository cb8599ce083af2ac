# type: ignore
# ruff: noqa: F821
# Each block replaces a cell. Blocks with the same title are one change.
# %% cell 4: cleaning in Polars
orders = (
    pl.from_pandas(orders)
    .with_columns(pl.col("discount").fill_null(0))
    .with_columns(
        revenue=pl.col("quantity") * pl.col("unit_price") * (1 - pl.col("discount")),
        week=pl.col("ordered_on").dt.truncate("1w"),
        late=pl.col("ship_days") > LATE_DAYS,
    )
    .filter(pl.col("unit_price") < 500)
    .to_pandas()
    .round({"revenue": 2})
)

# %% cell 5: weekly totals in Polars
weekly = (
    pl.from_pandas(orders)
    .group_by("week")
    .agg(
        revenue=pl.col("revenue").sum(),
        orders=pl.len(),
        customers=pl.col("customer_id").n_unique(),
        late_rate=pl.col("late").mean(),
    )
    .sort("week")
    .with_columns(trend=pl.col("revenue").rolling_mean(3, min_samples=1))
    .to_pandas()
    .set_index("week")
)
weekly.tail(4)

# %% cell 5: weekly totals in DuckDB
weekly = duckdb.sql("""
    SELECT week, SUM(revenue) AS revenue, COUNT(*) AS orders,
           COUNT(DISTINCT customer_id) AS customers, AVG(late::INT) AS late_rate
    FROM orders GROUP BY week ORDER BY week
""").df()
weekly = weekly.set_index("week")
weekly["trend"] = weekly.revenue.rolling(3, min_periods=1).mean()
weekly.tail(4)

# %% cell 12: the heat map's table in DuckDB
shipping = duckdb.sql(
    "SELECT region, segment, AVG(ship_days) AS days FROM orders GROUP BY ALL"
).df()
shipping = shipping.pivot(index="region", columns="segment", values="days")
plt.figure(figsize=(5, 3))
sns.heatmap(shipping, annot=True, fmt=".1f", cmap="Reds", vmin=2, cbar=False)
plt.title("Days to ship")

# %% cell 14: the call list read and written by Polars
lapsed = pl.read_database(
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
lapsed.write_csv(OUT / "call_list.csv")

# %% cell 15: the segments' loop in Polars
for (segment,), group in (
    pl.from_pandas(latest).sort("segment").group_by("segment", maintain_order=True)
):
    best = group.group_by("product").agg(pl.col("revenue").sum()).sort("revenue").tail(2).reverse()
    big = (group["revenue"] >= 200).sum()
    print(f"{segment}: {', '.join(best['product'])} lead; {big} large orders")
