"""Two colonies of real agents behind a real gateway."""
