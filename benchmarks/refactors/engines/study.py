# type: ignore
# ruff: noqa: E402, F821
# Each block replaces a cell. Blocks with the same title are one change.
# %% cell 2: the CSV read by Polars
import polars as pl

df = pl.read_csv("data/churn.csv").to_pandas()
print(df.shape)
df.describe().round(2)

# %% cell 2: the CSV read by DuckDB
import duckdb

df = duckdb.sql("SELECT * FROM 'data/churn.csv'").df()
print(df.shape)
df.describe().round(2)

# %% cell 3: the plans' summary in DuckDB
import duckdb

duckdb.sql("""
    SELECT plan, COUNT(*) AS customers, AVG(churned) AS churn, MEDIAN(monthly_fee) AS fee
    FROM df GROUP BY plan ORDER BY churn DESC
""").df().set_index("plan")

# %% cell 3: the plans' summary in Polars
import polars as pl

plans = pl.from_pandas(df).group_by("plan")
plans.agg(
    customers=pl.len(), churn=pl.col("churned").mean(), fee=pl.col("monthly_fee").median()
).sort("churn", descending=True).to_pandas().set_index("plan")

# %% cell 17: the list at risk written by Polars
import polars as pl

os.makedirs("out", exist_ok=True)
at_risk = data.loc[X_test.index, ["customer_id", "plan"]].assign(risk=proba[winner].round(3))
at_risk = pl.from_pandas(at_risk[at_risk.risk > 0.6].sort_values("risk", ascending=False))
at_risk.write_csv("out/at_risk.csv")

with open("out/metrics.json", "w") as f:
    json.dump({"model": winner, "auc": round(auc[winner], 4), "profit": int(profits.max())}, f)
joblib.dump(forest, "out/forest.joblib")
