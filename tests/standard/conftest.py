import pytest

from tests.standard.campaigns import simulation


@pytest.fixture(scope="session")
def passing(tmp_path_factory):
    """An eval of the least data that tables 1 and 2 allow. Every turn takes 50 ms."""
    return simulation(tmp_path_factory.mktemp("passing")).eval().folder
