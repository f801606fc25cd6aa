"""Who is there, how healthy, and which one to choose."""
