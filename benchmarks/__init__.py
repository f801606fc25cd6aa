"""Speed, memory and long runs, none of which belongs in a test."""
