"""The stored content of each version of an output."""
