"""Rules that a table must keep. Each adapter evaluates them on its own frames."""
