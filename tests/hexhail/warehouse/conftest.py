import pytest

from tests.hexhail.warehouse.house import House


@pytest.fixture
def house(tmp_path):
    house = House(tmp_path)
    yield house
    house.db.close()
