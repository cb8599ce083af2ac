# type: ignore
# ruff: noqa: B018, E402, F821
# Each block replaces a cell. Blocks with the same title are one change.
# %% cell 2: the weather read by Polars
import polars as pl

_year = pl.scan_csv(DATA / "weather.csv", null_values="NA", infer_schema_length=None)
df = _year.filter(pl.col("month") == settings["month"]).collect().to_pandas()

# %% cell 2: the weather read by DuckDB
import duckdb

df = duckdb.execute(
    "SELECT * FROM read_csv(?, nullstr = 'NA') WHERE month = ?",
    [str(DATA / "weather.csv"), settings["month"]],
).df()

# %% cell 5: the stations and daily means in Polars
import polars as pl

stations = {origin: rows for (origin,), rows in pl.from_pandas(df).group_by("origin")}

# %% cell 6: the stations and daily means in Polars
daily = pl.concat(
    [
        stations[origin].group_by("day").agg(pl.col("celsius").mean().alias(origin))
        for origin in ["EWR", "JFK", "LGA"]
    ],
    how="align",
)
daily.to_pandas().round(2).to_csv("out/daily.csv", index=False)

# %% cell 6: the daily means in DuckDB
import duckdb

daily = duckdb.sql("PIVOT (FROM df) ON origin USING FAVG(celsius) GROUP BY day ORDER BY day").df()
daily.round(2).to_csv("out/daily.csv", index=False)

# %% cell 7: the windy hours in DuckDB
import duckdb

limit = settings["windy_mph"]
windy = duckdb.sql(
    "SELECT origin, COUNT(*) AS count FROM df WHERE wind_speed > ? GROUP BY 1 ORDER BY 2 DESC",
    params=[limit],
).df()
windy = windy.set_index("origin")["count"]
windy

# %% cell 7: the windy hours in Polars
import polars as pl

limit = settings["windy_mph"]
windy = pl.from_pandas(df).filter(pl.col("wind_speed") > limit)["origin"].value_counts(sort=True)
windy.cast({"count": pl.Int64}).to_pandas().set_index("origin")["count"]
