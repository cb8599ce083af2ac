"""Which tasks are stale, and bringing them up to date."""
