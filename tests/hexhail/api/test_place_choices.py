from hexhail.api.control.finding import place_choices

HERE = {"latitude": 40.7485, "longitude": -73.986}
TENANTS = [
    HERE | {"name": "Chipotle", "address": "350 5th Avenue, New York"},
    HERE | {"name": "NY Gift", "address": "350 Fifth Ave", "otherNames": ["Cadeaux", "Empire Gifts"]},
]


def shown(query, places):
    return [(each["name"], each["foundAs"]) for each in place_choices(query, places)]


def test_an_address_is_offered_once_before_its_tenants():
    assert shown("350 5th Av", TENANTS) == [(None, None), ("Chipotle", None), ("NY Gift", None)]


def test_a_typed_name_is_kept_and_another_name_is_shown():
    assert shown("chipotle 350", TENANTS[:1]) == [("Chipotle", None)]
    assert shown("empire", TENANTS[1:]) == [("NY Gift", "Empire Gifts")]
