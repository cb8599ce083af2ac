"""Which run made what, which tasks are stale, and bringing them up to date."""
