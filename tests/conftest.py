import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cotally
from tests.service.postgres import Postgres
from tests.service.ray_cluster import Cluster, is_isolated
from tests.service.servers import Server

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
def postgres():
    if not Postgres.is_installed():
        unavailable("PostgreSQL, or its driver, is not installed")
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(scope="session")
def store_settings(request):
    """Settings for the servers that tests share. TEST_STORE=postgres puts them on PostgreSQL."""

    def store_settings():
        if os.environ.get("TEST_STORE") != "postgres":
            return {}
        return {"COTALLY_STORE": request.getfixturevalue("postgres").new_database()}

    return store_settings


@pytest.fixture(scope="session")
def client(request, store_settings, tmp_path_factory):
    """Its workers are Ray actors if the tests run where `ray_cluster.isolated` puts them."""
    if is_isolated():
        with request.getfixturevalue("cluster").server(workers=2) as server:
            yield server.client
    elif variables := store_settings():
        with Server(tmp_path_factory.mktemp("server"), **variables) as server:
            yield server.client
    else:
        with cotally.local(workers=2) as client:
            yield client


@pytest.fixture
def shop(client):
    return client.dataset(f"shop-{uuid.uuid4().hex}")
