import pytest

from tests.support.databases import postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server
