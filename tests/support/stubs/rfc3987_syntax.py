"""Hides an optional package from jsonschema. Its grammar costs each Jupyter program seconds."""

raise ImportError(__name__)
