"""Declared sources and targets. Only `places` and `options` are light enough to import early."""
