"""The audit log, metrics and spans."""
