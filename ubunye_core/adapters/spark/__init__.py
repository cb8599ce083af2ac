"""Spark and Delta, on classic and Connect sessions alike."""

from ubunye_core.adapters.spark.adapter import SparkAdapter
from ubunye_core.adapters.spark.calls import INTEGRATIONS

__all__ = ["ADAPTER", "INTEGRATIONS"]

ADAPTER = SparkAdapter()
