from tests.client.colony import colony

__all__ = ["colony"]
