"""Finding an agent, and reaching it."""
