"""An authorization gateway for A2A traffic."""
