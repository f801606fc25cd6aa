"""A folder of files in, one validated and frozen snapshot out."""
