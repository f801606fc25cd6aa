"""What a caller or an agent imports."""
