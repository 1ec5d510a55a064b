"""The stages' metrics, and the rules and dashboard that name them."""

import json
import re
import shutil
import subprocess
from contextlib import closing

import pytest
import yaml
from confluent_kafka import TopicPartition

from hexhail.local.broker import free_port
from tests.hexhail.api.served.service import KEY, Api, bearer
from tests.hexhail.webhooks.receiver import Receiver
from tests.identity import Provider
from tests.scraping import scrape, values
from tests.system import ROOT, System, wait_for
from topology.graph import STAGES
from topology.kafka.clients import new_consumer, new_producer
from topology.kafka.messages import take
from topology.telemetry.lag import LagWatcher
from topology.telemetry.positions import consumer_positions
from topology.telemetry.status import StageStatus

MONITORING = ROOT / "monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
ALERTS = {rule["alert"] for rule in RULES if "alert" in rule}
PANELS = json.loads((MONITORING / "grafana/dashboards/hexhail.json").read_text())["panels"]
PINGS = 500


@pytest.fixture(scope="module")
def system(kafka, tmp_path_factory):
    with System(kafka.bootstrap, tmp_path_factory.mktemp("metrics"), search_timeout_s=3600) as system:
        yield system


@pytest.fixture(scope="module")
def samples(system):
    """After a little traffic has been handled, and every lag has come back to 0."""
    ports = {stage: free_port() for stage in STAGES}
    children = [system.launch(stage, metrics_port=port) for stage, port in ports.items()]
    wait_for(lambda: all(child.ready.is_set() for child in children), "the stages")
    for number in range(PINGS - 2):
        system.ping(f"d{number}")
    system.ping("late", timestamp=1_700_000_000_000)
    system.send("driver-events", b"nonsense")
    system.request("ride")
    system.match("ride")
    system.act("ride", "cancel", operatorId="o")
    system.event("ride", "cancelled")

    def settled():
        found = scrape(ports.values())
        return (
            values(found, "lag_records") == [0] * 8 * 4
            and sum(values(found, "partition_records_total", topic="driver-events")) == PINGS
            and sum(values(found, "produced_records_total", topic="driver-locations"))
            == len(system.all_records("driver-locations"))
            and values(found, "produced_records_total", topic="matched-rides") == [1]
            and values(found, "ride_outcomes_total")
            and found
        )

    found = wait_for(settled, "no lag on four partitions of eight topics")
    system.stop()
    return found


@pytest.fixture(scope="module")
def api_samples(system, samples):
    """Of a replica that comes after the stages, and has had a few calls."""
    port = free_port()
    with (
        Provider() as provider,
        Api(system, KEY, api_metrics_port=port, api_jwks_url=provider.jwks_url) as api,
    ):
        api.await_ready().headers.update(bearer("operator", "o"))
        for path in ("/rides/ride", "/rides/unknown", "/rides/other", "/no/such/route"):
            api.get(path)
        with api.events("/drivers/d/inbox"):
            return scrape([port])


@pytest.fixture(scope="module")
def webhook_samples(system, samples):
    port = free_port()
    with Receiver() as receiver:
        system.start("webhooks", metrics_port=port, webhooks={"crm": receiver.webhook()})
        found = scrape([port])
        system.kill("webhooks")
    return found


@pytest.mark.slow
def test_the_api_counts_calls_by_their_routes_patterns(api_samples):
    calls = {
        (sample.labels["route"], sample.labels["status"]): sample.value
        for sample in api_samples
        if sample.name == "hexhail_api_calls_total" and sample.value
    }

    assert calls == {
        ("GET /rides/{id}", "2xx"): 1,
        ("GET /rides/{id}", "4xx"): 2,
        ("GET /drivers/{id}/inbox", "2xx"): 1,
        ("other", "4xx"): 1,
    }
    assert values(api_samples, "ready", stage="api") == values(api_samples, "api_streams") == [1]


def test_counts_are_those_of_the_traffic_and_start_from_zero(samples):
    assert values(samples, "ready") == [1, 1, 1]
    assert values(samples, "pings_total", stage="gate") == [PINGS]
    assert values(samples, "requests_total") == values(samples, "stale_pings_total") == [1]
    assert values(samples, "dead_letters_total") == [1, 0, 0]
    assert values(samples, "ride_events_total", type="matched") == [1]
    assert values(samples, "ride_events_total", type="unmatched") == [0]
    assert values(samples, "ride_outcomes_total", status="cancelled", reason="operator_cancelled") == [1]
    assert values(samples, "searches_total")[0] >= 1


def test_every_kind_of_work_is_timed_and_batch_sizes_are_those_on_the_topic(system, samples):
    locations = system.all_records("driver-locations")
    sent = {
        what: sum(values(samples, f"produced_{what}_total", topic="driver-locations"))
        for what in ("batches", "records", "bytes")
    }

    assert [seconds > 0 for seconds in values(samples, "batch_seconds_sum")] == [True] * 5
    assert 1 <= sent["batches"] < sent["records"] == len(locations)
    assert sent["bytes"] == sum(len(record.key) + len(record.raw) for record in locations)
    assert len(values(samples, "block_cache_lookups_total", result="miss")) == 2


def test_every_metric_and_label_in_the_rules_and_the_dashboard_is_exported(
    samples, api_samples, webhook_samples
):
    samples = samples + api_samples + webhook_samples
    queries = [(rule["expr"], str(rule.get("annotations"))) for rule in RULES]
    queries += [(target["expr"], target["legendFormat"]) for panel in PANELS for target in panel["targets"]]
    labels_of = {"up": {"job", "instance"}}
    for sample in samples:
        labels_of.setdefault(sample.name, set()).update(sample.labels)
    for rule in RULES:
        if "record" in rule:
            labels_of[rule["record"]] = set(re.search(r"by \((.*?)\)", rule["expr"])[1].split(", "))

    for query, caption in queries:
        named = re.findall(r"\b(up\b|[\w:]*hexhail_[\w:]+)(?:\{(.*?)\})?", query)
        used = {label for group in re.findall(r"by \((.*?)\)", query) for label in group.split(", ")}
        used |= set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", caption))
        assert named, query
        for name, selector in named:
            assert name in labels_of, query
            assert used <= labels_of[name], query
            for label, choices in re.findall(r'(\w+)=~?"(.*?)"', selector if name != "up" else ""):
                exported = {sample.labels.get(label) for sample in samples if sample.name == name}
                assert set(choices.split("|")) <= exported, query


def test_the_docs_list_every_metric_and_alert(samples, api_samples, webhook_samples):
    samples = samples + api_samples + webhook_samples
    page = (ROOT / "docs/monitoring.md").read_text()
    names = {re.sub("_(bucket|count|sum)$", "", s.name) for s in samples if s.name.startswith("hexhail_")}

    assert set(re.findall(r"`(hexhail_\w+)`", page)) == names
    assert set(re.findall(r"`(Hexhail\w+)`", page)) == ALERTS


def test_lag_is_right_with_no_commit_with_a_commit_and_past_transaction_markers(system):
    topic = system.settings.topic("driver-inbox")
    empty = [place for place in system.places("driver-inbox") if place[1] not in partitions_used(system)]
    place = empty[0]
    producer = new_producer(system.settings, {"transactional.id": system.settings.group("lag")})
    producer.init_transactions(60)
    for end_transaction in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        for _ in range(5):
            producer.produce(topic, b"{}", partition=place[1])
        producer.flush(60)
        end_transaction(60)
    status = StageStatus("gate", system.settings)
    watcher = LagWatcher(system.settings, status, system.admin)

    def await_lag(lag):
        wait_for(lambda: status.beat() or watcher.measure().get(place) == (12, lag), f"a lag of {lag}")

    with closing(new_consumer(system.settings, "lag")) as consumer:
        status.positions.sources["lag"] = lambda: consumer_positions(consumer)
        consumer.assign([TopicPartition(*place, 0)])
        await_lag(12)
        consumer.commit(offsets=[TopicPartition(*place, 3)], asynchronous=False)
        await_lag(9)
        wait_for(lambda: not take(consumer, 100) and consumer_positions(consumer)[place] == 12, "the end")
        await_lag(0)


def partitions_used(system):
    return {record.partition for record in system.all_records("driver-inbox")}


def test_each_alert_has_a_case_that_fires_and_one_that_is_quiet():
    tests = yaml.safe_load((MONITORING / "alerts.test.yml").read_text())["tests"]
    cases = {(case["alertname"], bool(case["exp_alerts"])) for t in tests for case in t["alert_rule_test"]}

    assert cases == {(alert, fires) for alert in ALERTS for fires in (True, False)}


@pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool, which comes with Prometheus, is not on PATH"
)
@pytest.mark.parametrize(
    "command", ["check config prometheus.yml", "check rules alerts.yml", "test rules alerts.test.yml"]
)
@pytest.mark.slow
def test_promtool_passes(command):
    subprocess.run(["promtool", *command.split()], cwd=MONITORING, check=True)
