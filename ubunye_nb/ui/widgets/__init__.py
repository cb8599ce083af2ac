"""Views that stay live in a notebook."""
