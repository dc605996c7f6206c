import uuid

import pytest

from tests.service.conftest import new_server  # noqa: F401
from tests.service.servers import Server
from tests.web.callers import WITH_HTTP


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    options = *WITH_HTTP, "--http-origin", "HTTPS://Shop.example:443/", "--log-level", "debug"
    with Server(tmp_path_factory.mktemp("http"), *options, "--max-request-bytes", 2**22) as server:
        yield server


@pytest.fixture
def shop(server):
    shop = server.dataset(f"shop-{uuid.uuid4().hex}")
    shop.insert([["bread", "crème"]] * 30 + [["tea", "jam"]] * 30 + [["tea", "bread"]] * 5)
    return shop
