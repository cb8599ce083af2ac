"""Local SQLite and DuckDB databases, whose tables have a version: a digest of their rows."""
