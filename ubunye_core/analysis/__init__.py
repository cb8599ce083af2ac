"""Judging receipts. Nothing here reads a row, or imports a data library."""
