"""The records, names and errors that every other package shares."""
