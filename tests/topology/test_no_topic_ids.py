"""A broker whose Metadata is older than version 10, and so gives no topic ids."""

from contextlib import ExitStack, closing

import pytest

from harness.old_broker import NoTopicIds
from harness.rig import scratch_kafka
from partitioners.cells import point_at
from processors.pricing import quote_ids
from processors.pricing.fares import quote
from tests.accidents import expire, goes_on_where_it_was, make_anew, on_a_second_trip, refuses, repaired
from tests.hexhail.api.served.service import Api, at
from tests.system import TIMES_SQUARE, System, wait_for
from topology.clock import now_ms
from topology.kafka.identities import NO_ID, identities, made_anew, topic_id
from topology.kafka.published import PublishedFollower, policy_in_force
from topology.kafka.register import read_committed

pytestmark = pytest.mark.slow

DROPOFF = point_at(TIMES_SQUARE, 0, 3000)
TRIP = {"dropoffLatitude": DROPOFF[0], "dropoffLongitude": DROPOFF[1]}


@pytest.fixture(scope="module")
def old_broker():
    with scratch_kafka(network=(network := NoTopicIds())):
        yield network


@pytest.fixture
def new_system(old_broker, tmp_path):
    with ExitStack() as systems:
        yield lambda **settings: systems.enter_context(System(old_broker.bootstrap, tmp_path, **settings))


def quote_key(system):
    with closing(PublishedFollower(system.settings, uses_quotes=True)) as follower:
        return None if follower.why_no_quote_key else follower.published.quote_key


def test_quotes_are_signed_with_one_stored_secret(new_system):
    system, other = new_system(), new_system()
    assert topic_id(system.admin, system.settings.topic("shard-map")) == NO_ID
    assert quote_key(system) is None
    api = Api(system)
    system.start("dispatcher", "dispatcher", "dispatcher", "gate", "matcher")
    subject = quote_ids.Subject(TIMES_SQUARE, DROPOFF, "standard", None)
    cheap = quote(
        policy_in_force(system.settings).at(TIMES_SQUARE),
        "standard",
        TIMES_SQUARE,
        TIMES_SQUARE,
        1,
        None,
        now_ms(),
    )

    def is_honoured(ride, quote_id):
        system.request(ride, quoteId=quote_id, **TRIP)
        system.act(ride, "cancel", riderId=f"rider-{ride}")
        wait_for(lambda: {"cancelled", "unmatched"} & {*system.story(ride)})
        return "cancelled" in system.story(ride)

    quoted = api.await_ready().await_json("/quote", bool, **at(TIMES_SQUARE), **TRIP)
    assert all(is_honoured(f"genuine {number}", quoted["quoteId"]) for number in range(12))
    assert is_honoured("signed", quote_ids.sign(key := quote_key(system), subject, cheap, now_ms() + 600_000))
    for guess in (NO_ID.encode(), b""):
        assert not is_honoured(f"forged {guess}", quote_ids.sign(guess, subject, cheap, now_ms() + 600_000))

    system.stop("dispatcher")
    system.start("dispatcher")
    other.start("dispatcher")
    assert is_honoured("after a restart", quoted["quoteId"])
    assert quote_key(system) == key != quote_key(other)


def test_a_topic_is_told_from_its_successor_by_its_oldest_record(new_system):
    system = new_system()
    topic = system.settings.topic("ride-actions")

    def write():
        for partition in (1, 1, 2):
            system.send("ride-actions", b"{}", partition=partition)
        system.flush()
        return identities(system.admin, [topic])

    known = [identities(system.admin, [topic]), write()]
    expire(system, "ride-actions")
    known += [identities(system.admin, [topic]), write()]
    assert [made_anew(system.admin, each) for each in known] == [[]] * 4

    make_anew(system, "ride-actions")
    for _ in range(3):
        assert [made_anew(system.admin, each) for each in known[1:]] == [[topic]] * 3
        write()


@pytest.mark.parametrize("name", ["driver-holds", "ride-state", "dispatch-commands"])
def test_a_topic_made_anew_is_refused_though_it_has_grown_past_the_old_one(new_system, name, tmp_path):
    system = new_system()
    *_, dispatcher = system.start()
    on_a_second_trip(system)
    system.stop("gate", "matcher")
    # A dispatcher notes a topic's oldest record within a second or so of its being written.
    wait_for(lambda: any(each.identities[name] for each in read_committed(system.settings).registers))

    make_anew(system, name)
    for number in range(200):
        system.send(
            name, None if name == "ride-state" else {"v": 2, "driverId": "x"}, "x", partition=number % 4
        )
    system.flush()

    refuses(system, dispatcher, name)
    refuses(system, system.launch("dispatcher", state_dir=tmp_path / "empty"), name)
    repaired(system)
    system.start()
    goes_on_where_it_was(system)
