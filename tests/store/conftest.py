import pytest

from colonygate.store.backends import open_store
from tests.store.redis_server import RedisServer


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def url(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return f"sqlite:///{tmp_path}/state.db"


@pytest.fixture
async def opened():
    """Opens stores, and closes them after the test."""
    stores = []

    def open_one(url):
        stores.append(open_store(url))
        return stores[-1]

    yield open_one
    for store in stores:
        await store.close()


@pytest.fixture
def store(url, opened):
    return opened(url)
