"""Running a task around the recorder."""
