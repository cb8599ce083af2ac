"""Figures."""

from ubunye_core.plugins.values import ValueAdapter

ADAPTERS: tuple[ValueAdapter, ...] = ()
