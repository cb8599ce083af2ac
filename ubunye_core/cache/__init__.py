"""Skipping a cell whose results are known, and bringing variables back after a restart."""
