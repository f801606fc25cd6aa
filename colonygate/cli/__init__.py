"""The colonygate command."""
