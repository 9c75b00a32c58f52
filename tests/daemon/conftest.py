import pytest

from tests.support.receiver import Receiver
from tests.support.site import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def receiver(site):
    with Receiver() as receiver:
        site.notify(receiver)
        yield receiver
