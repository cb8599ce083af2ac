"""The seams for value adapters and integrations, and the registry that finds them."""
