"""Working out what a piece of code reads and writes, without running any of it."""
