import pytest

from tests.harness.shop import open_shop


@pytest.fixture
def shop(api):
    return open_shop(api)
