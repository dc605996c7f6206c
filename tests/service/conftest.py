import itertools
import uuid
from contextlib import ExitStack

import pytest

from tests.service.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory, store_settings):
    """For tests that leave it running, and that use datasets of their own."""
    with Server(tmp_path_factory.mktemp("server"), **store_settings()) as server:
        yield server


@pytest.fixture
def shop(server):
    return server.dataset(f"shop-{uuid.uuid4().hex}")


@pytest.fixture
def new_server(tmp_path):
    """Makes servers that are not yet started, and ends them after the test."""
    with ExitStack() as stack:
        numbers = itertools.count()

        def make(*options, **settings):
            server = Server(tmp_path / f"server-{next(numbers)}", *options, **settings)
            stack.callback(server.close)
            return server

        yield make
