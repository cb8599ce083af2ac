"""The rows of table versions: putting them in the private store, and getting them back."""
