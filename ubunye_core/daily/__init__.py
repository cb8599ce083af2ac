"""Daily data: how a run compares with the runs of other dates."""
