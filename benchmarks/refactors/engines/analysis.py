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

# %% cell 3: the stations and their CSV in Polars
import polars as pl


def add_celsius(frame):
    frame["celsius"] = (frame["temp"] - 32) / 1.8


def by_day(origin):
    return stations[origin].to_pandas().groupby("day")["celsius"].mean()


# %% cell 5: the stations and their CSV in Polars
stations = {origin: rows for (origin,), rows in pl.from_pandas(df).group_by("origin")}

# %% cell 6: the stations and their CSV in Polars
daily = pd.DataFrame({origin: by_day(origin) for origin in ["EWR", "JFK", "LGA"]})
daily = pl.from_pandas(daily.round(2), include_index=True)
daily.write_csv("out/daily.csv")

# %% cell 6: the CSV written by DuckDB
import duckdb

daily = pd.DataFrame({origin: by_day(origin) for origin in ["EWR", "JFK", "LGA"]})
daily = daily.round(2).reset_index()
duckdb.sql("FROM daily ORDER BY day").write_csv("out/daily.csv")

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
