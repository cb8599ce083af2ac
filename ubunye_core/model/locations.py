"""Telling what kind of location a path names."""

import os
import re

# The location of a frame in a variable, and the format of an input that is a table version.
MEMORY, VERSION = "memory", "version"
# The location of what a cell shows or prints.
DISPLAY = "display"
# The location of a metric that was passed to `log_model`.
METRIC = "metric"
# The formats of tables whose cells are text, and so have no types of their own.
TEXT_FORMATS = ("csv", "tsv", "json", "jsonl", "ndjson")

# Two letters at least, so that C:/ is a drive. `::` chains protocols in fsspec.
URL = re.compile(r"[A-Za-z][\w+.-]+:[/:]")


def is_delta_folder(path: str) -> bool:
    return os.path.isdir(os.path.join(os.path.expanduser(path), "_delta_log"))
