"""`why` over Spark frames."""

from support.shop import orders, raised, why


def test_a_total_of_a_spark_frame_has_a_path_and_a_segment(classic):
    for frame in (orders(), raised(orders(), 100, region="east")):
        frame.to_parquet(classic.folder / "orders.parquet")
        source = str(classic.folder / "orders.parquet")
        classic.task(
            f"kept = spark.read.parquet({source!r}).filter('amount > 5')", "load --out kept"
        )
        classic.task("revenue = kept.agg(F.sum('amount')).first()[0]", "kpis")
    found = why(classic, "revenue")
    assert [step["name"] for step in found["steps"]] == ["kept", "revenue"]
    assert [cause["kind"] for cause in found["causes"]] == ["source"]
    assert [list(where["segments"]) for where in found["where"]] == [["region"]]
