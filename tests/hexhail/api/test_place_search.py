from tests.hexhail.api.served.service import Api


def test_a_replica_that_has_places_but_no_index_of_them_builds_one(new_system):
    """That is how an earlier release leaves its folder."""
    system = new_system()
    with Api(system) as api:
        api.await_ready().put("/places/7", json={"latitude": 1.5, "longitude": 2.5, "name": "Old Mill"})
    system.stop("api")
    (index,) = system.settings.state_dir.rglob("place-index.sqlite")
    index.unlink()

    with Api(system) as api:
        assert [
            each["placeId"] for each in api.await_ready().json("/places/search", q="old m")["results"]
        ] == ["7"]
