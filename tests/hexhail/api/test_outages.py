"""The API while Kafka or a stage is away, and after its own restarts."""

from benchmarks.rig import paused
from tests.hexhail.api.served.service import Api, at, refusal
from tests.processors.matcher.cluster import point_only_in
from tests.system import TIMES_SQUARE, wait_for
from topology.topics import ensure_topics, topic_configs


def answer(call, *statuses):
    """A loaded machine can miss the short timeouts here, so each call is repeated until it is answered so."""
    return wait_for(lambda: (response := call()).status_code in statuses and response, f"status {statuses}")


def test_it_says_what_is_stored_and_what_is_not_and_its_views_follow_kafka(kafka, new_system, tmp_path):
    system, request = new_system(api_timeout_s=1), at(TIMES_SQUARE, riderId="r", rideId="ride")
    api = Api(system).await_ready()

    # No stage runs.
    assert answer(lambda: api.post("/rides", json=request), 202).json()["sequence"] == 0
    assert answer(lambda: api.get("/rides/ride"), 200).json()["surge"] is None
    answer(lambda: api.post("/rides", json=request | {"latitude": 41}), 409)
    undecided = answer(lambda: api.post("/rides/ride/cancel", json={"actionId": "a"}), 504)
    assert undecided.json()["actionId"] == "a"
    assert "matcher" in answer(lambda: api.get("/quote", params=at(TIMES_SQUARE)), 503).json()["detail"]
    answer(lambda: api.put("/places/kept", json=at(TIMES_SQUARE)), 200)

    with paused([kafka.process.pid]):
        assert refusal(api.post("/rides", json=request | {"rideId": "unsure"})) == (503, "unavailable")
        assert answer(lambda: api.get("/rides/ride"), 503).json()["detail"] == "Kafka does not answer"
        assert (api.get("/readyz").status_code, api.get("/healthz").status_code) == (503, 200)

    system.start("gate", "dispatcher")
    decided = answer(lambda: api.post("/rides/ride/cancel", json={"actionId": "a"}), 200).json()
    assert decided["reason"] == "operator_cancelled"
    answer(lambda: api.get("/readyz"), 200)
    with api.events("/drivers/d/inbox") as inbox:
        system.stop("gate", "dispatcher", "api")
        assert list(inbox) == []

    # One keeps its state, and one rebuilds it.
    for again in [Api(system), Api(system, state_dir=tmp_path / "empty")]:
        rides = again.await_ready().await_json("/riders/r/rides", bool)["results"]
        assert [ride["status"] for ride in rides if ride["rideId"] == "ride"] == ["cancelled"]
        assert again.await_json("/places/kept", bool)["placeId"] == "kept"
    system.stop("api")

    for deleted in system.admin.delete_topics(
        [*map(system.settings.topic, topic_configs(system.settings))]
    ).values():
        deleted.result()
    wait_for(
        lambda: (
            not any(
                name.startswith(system.settings.topic_prefix) for name in system.admin.list_topics().topics
            )
        )
    )
    ensure_topics(system.admin, system.settings)
    wiped = Api(system).await_ready()
    for path in ("/rides/ride", "/places/kept"):
        assert answer(lambda p=path: wiped.get(p), 200, 404).status_code == 404
    assert "Traceback" not in "".join(system.log)


def test_when_one_matcher_is_silent_the_others_drivers_come_as_partial(new_system):
    system = new_system(
        partitions=2, region_resolution=6, max_pickup_m=100, session_timeout_s=60, api_timeout_s=30
    )
    router = system.settings.router()
    for partition in (0, 1):
        system.ping(f"d{partition}", point_only_in(partition, router, TIMES_SQUARE))
    api = Api(system)
    query = at(TIMES_SQUARE, radiusM=10_000)
    # The first matcher reads both drivers before it gives a partition up.
    for stages in (["gate", "matcher"], ["matcher"]):
        silent = system.start(*stages)[-1]
        api.await_ready().await_json(
            "/drivers/nearby", lambda f: len(f["results"]) == 2 and not f["partial"], **query
        )

    with paused([silent.process.pid]):
        assert api.await_json("/drivers/nearby", lambda found: len(found["results"]) == 1, **query)["partial"]
