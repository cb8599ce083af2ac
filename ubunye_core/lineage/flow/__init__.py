"""A kernel's executions set against those that Run All would make."""
