"""Altair charts. Import them late: Altair takes a second to load."""
