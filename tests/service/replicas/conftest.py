from concurrent.futures import ThreadPoolExecutor

import pytest


def start_all(servers):
    with ThreadPoolExecutor(len(servers)) as threads:
        return list(threads.map(lambda server: server.start(), servers))


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def replica(new_server, database):
    """Makes servers on one database, which are not yet started."""

    def make(*options, workers=1, url=database, **settings):
        return new_server(*options, workers=workers, COTALLY_STORE=url, **settings)

    return make
