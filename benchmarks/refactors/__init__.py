"""Refactor notebooks at random, and count the harmless refactors that the gate passes."""
