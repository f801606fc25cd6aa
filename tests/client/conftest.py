from tests.client.live import live

__all__ = ["live"]
