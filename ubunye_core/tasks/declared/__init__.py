"""Reading a task's declared sources and writing its declared targets, with pandas or Spark."""
