"""False alarms and caught faults of the `unusual` check, on a year of daily tables."""
