"""Comparing two runs: what changed, why, and in which rows."""
