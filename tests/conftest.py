import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cotally
from tests.service.ray_cluster import Cluster, is_isolated

settings.register_profile(
    "seeded",
    derandomize=not os.environ.get("FRESH_SEEDS"),
    print_blob=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    """Lets `-k "not public_data"` leave out the slow tests."""
    if "shared" in item.fixturenames:
        item.extra_keyword_matches.add("public_data")


def unavailable(reason):
    """Skips a test that lacks something. CI must run every test, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        unavailable("the public data sets are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def client(request):
    """Its workers are Ray actors if the tests run where `ray_cluster.isolated` puts them."""
    if is_isolated():
        with request.getfixturevalue("cluster").server(workers=2) as server:
            yield server.client
    else:
        with cotally.local(workers=2) as client:
            yield client


@pytest.fixture
def shop(client):
    return client.dataset(f"shop-{uuid.uuid4().hex}")
