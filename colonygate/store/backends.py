"""From the `store` setting to a store."""

from pathlib import Path

from colonygate.store.interface import Store
from colonygate.store.sqlite import SqliteStore


def open_store(url: str) -> Store:
    """Nothing is reached until the first operation, so a store that is down can be opened."""
    if url.startswith("sqlite:///"):
        return SqliteStore(Path(url.removeprefix("sqlite:///")))
    if url.startswith(("redis://", "rediss://")):
        # Importing redis takes longer than the rest of the store's start.
        from colonygate.store.redis import RedisStore

        return RedisStore(url)
    raise ValueError("the store's URL must begin with sqlite:///, redis:// or rediss://")
