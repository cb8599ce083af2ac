"""Judging a comparison: the rules, the pairing of runs, and the verdict."""
