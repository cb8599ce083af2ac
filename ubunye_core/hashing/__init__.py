"""The rows-x1 data hash, and the parts that rows-v1 shares. docs/hashing.md specifies both."""
