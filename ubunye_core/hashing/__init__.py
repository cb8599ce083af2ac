"""The data hashes, rows-x1 and rows-v1. docs/hashing.md is their specification."""
