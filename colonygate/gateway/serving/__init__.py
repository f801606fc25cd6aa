"""Listeners, workers, reloading and the admin port."""
