"""Turning one run of a task into a receipt."""
