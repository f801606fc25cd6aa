"""State shared between workers and machines."""
