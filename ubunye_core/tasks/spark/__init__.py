"""A task's Spark frames. Nothing here imports pyspark."""
