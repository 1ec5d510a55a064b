"""TLS, SASL and the documented ACLs, on a broker that demands all three."""

import re
import subprocess
from contextlib import closing

import orjson
import psutil
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from pydantic import SecretStr

from hexhail.local.broker import LocalBroker, free_port
from hexhail.tools.drivers.erasing import erase_profile
from partitioners.murmur2 import key_to_partition
from processors.schema.drivers import DRIVER, Driver, Profile, Registration
from processors.schema.records import Outgoing
from tests.hexhail.api.served.service import Api, at
from tests.hexhail.warehouse.house import House
from tests.hexhail.webhooks.receiver import Receiver
from tests.system import ROOT, System, hexhail, wait_for
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import new_consumer
from topology.kafka.identities import topic_id
from topology.kafka.messages import take
from topology.kafka.register import read_committed
from topology.kafka.sender import Sender
from topology.kafka.topics import ensure_topics, topic_configs
from topology.settings import Settings

pytestmark = pytest.mark.slow

PASSWORD, KEY_PASSWORD = "open-sesame-271828", "key-sesame-314159"
USERS = ("setup", "gate", "matcher", "dispatcher", "api", "webhooks", "app")
USERS += ("older-api", "eraser", "reading-eraser")
PREFIX = "secure."


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def issue(name, options):
        command = (
            "openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    issue("ca", "-nodes")
    issue("stranger", "-nodes")
    issue("broker", f"-nodes {signed} -addext subjectAltName=IP:127.0.0.1")
    issue("matcher", f"-passout pass:{KEY_PASSWORD} {signed}")
    (folder / "keystore.pem").write_text(
        "".join((folder / f"broker.{x}").read_text() for x in ("key", "pem"))
    )
    return folder


@pytest.fixture(scope="module")
def addresses():
    return {name: f"127.0.0.1:{free_port()}" for name in ("PLAINTEXT", "SASL_SSL", "SSL", "CONTROLLER")}


@pytest.fixture(scope="module")
def system(files, addresses, tmp_path_factory):
    """Its own clients use the plaintext listener, where all is allowed."""
    modules, listener = "org.apache.kafka.common.security", "listener.name.sasl_ssl"
    passwords = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    protocols = "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT"
    overrides = {
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": protocols,
        "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca.pem",
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        f"{listener}.ssl.client.auth": "required",
        f"{listener}.plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule required {passwords};",
        f"{listener}.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        f"{listener}.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
    }
    folder = tmp_path_factory.mktemp("secure")
    with LocalBroker(int(addresses["PLAINTEXT"].split(":")[1]), folder / "kafka", overrides) as broker:
        admin = connect(Settings(bootstrap=broker.bootstrap), 60)
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            scram = ScramCredentialInfo(mechanism, 4096)
            logins = [UserScramCredentialUpsertion(user, scram, PASSWORD.encode()) for user in USERS]
            for outcome in admin.alter_user_scram_credentials(logins).values():
                outcome.result()
        acls = [*documented_acls(), *erasers_acls()]
        for outcome in admin.create_acls(acls).values():
            outcome.result()
        every = AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
        wait_for(lambda: len(admin.describe_acls(every).result()) == len(acls), "the ACLs")

        setup = login(files, addresses, "setup")
        settings = Settings(topic_prefix=PREFIX, partitions=4, **setup)
        assert ensure_topics(connect(settings), settings).existing == []
        with System(broker.bootstrap, folder, topic_prefix=PREFIX, log_level="debug") as system:
            yield system
        broker.stop(patience_s=0)


def documented_acls():
    page = (ROOT / "docs/security.md").read_text()
    for user, kind, operations, names in re.findall(r"^\| ([a-z]+) \| (\w+) \| (.+) \| (.+) \|$", page, re.M):
        for name in re.findall(r"`(.+?)`", names) or topic_configs(Settings()):
            resource = constant(kind), PREFIX + name.rstrip("*"), "PREFIXED" if "*" in name else "LITERAL"
            for operation in operations.split(", "):
                yield AclBinding(*resource, f"User:{user}", "*", constant(operation), "ALLOW")
                if user == "api" and (name, operation) != ("driver-holds", "Read"):
                    yield AclBinding(*resource, "User:older-api", "*", constant(operation), "ALLOW")


def erasers_acls():
    """Those of `warehouse erase` for a firm without profiles. One principal may also read the holds."""
    needed = [
        ("TOPIC", name, each)
        for name in topic_configs(Settings())
        for each in ("DESCRIBE", "DESCRIBE_CONFIGS")
    ]
    needed += [
        ("TOPIC", "shard-map", "READ"),
        ("TOPIC", "shard-map", "WRITE"),
        ("GROUP", "hexhail-shards", "DESCRIBE"),
    ]
    for user, more in (("eraser", []), ("reading-eraser", [("TOPIC", "driver-holds", "READ")])):
        for kind, name, operation in needed + more:
            yield AclBinding(kind, PREFIX + name, "LITERAL", f"User:{user}", "*", operation, "ALLOW")


def constant(name):
    return re.sub(r"\B(?=[A-Z])", "_", name).upper()


def login(files, addresses, user, mechanism="SCRAM-SHA-512"):
    protocol = "SASL_SSL" if mechanism else "SSL"
    sasl = {"sasl_mechanism": mechanism, "sasl_username": user, "sasl_password": SecretStr(PASSWORD)}
    return {
        "bootstrap": addresses[protocol],
        "security_protocol": protocol,
        "ssl_ca_file": files / "ca.pem",
        "ssl_certificate_file": files / "matcher.pem",
        "ssl_key_file": files / "matcher.key",
        "ssl_key_password": SecretStr(KEY_PASSWORD),
    } | (sasl if mechanism else {})


@pytest.fixture
def as_user(files, addresses):
    return lambda *arguments: login(files, addresses, *arguments)


def await_ready(*children):
    wait_for(lambda: all(c.ready.is_set() or c.process.poll() is not None for c in children), "the stages")
    assert [child.process.poll() for child in children] == [None] * len(children)


def test_a_ride_is_matched_with_only_the_documented_acls_and_no_secret_shows(system, as_user):
    port = {stage: free_port() for stage in ("gate", "matcher", "dispatcher")}
    stages = [system.launch(stage, metrics_port=port[stage], **as_user(stage)) for stage in port]
    api = Api(system, api_timeout_s=30, **as_user("api"))
    await_ready(*stages, api.child)
    app = system.settings.model_copy(update=as_user("app"))
    sender = Sender(app)

    def send(topic, **value):
        sender.send([Outgoing(topic, None, orjson.dumps(value))])
        assert sender.flush(60)

    # The request comes first, so the dispatcher must ask again.
    send("rider-requests", rideId="ride", riderId="r", latitude=40.757, longitude=-73.986)
    system.await_records("ride-searches", 1)
    send("driver-events", driverId="d", latitude=40.758, longitude=-73.9855)
    with closing(new_consumer(app, "", {"group.id": f"{PREFIX}your-group"})) as consumer:
        consumer.subscribe([app.topic(name) for name in ("matched-rides", "ride-events", "driver-inbox")])
        heard = set()
        wait_for(lambda: heard.update(m.topic() for m in take(consumer, 100)) or len(heard) == 3, "outputs")
    assert system.match("ride")["driverId"] == "d"
    api.park("other", (1, 1))
    assert api.put("/places/p", json=at((1, 1))).status_code == 200
    api.book("booked", (2, 2))
    api.act("booked", "cancel")
    with api.events("/rides/ride/events") as events:
        assert any(name == "position" for _, name, _ in events)
    assert api.put("/drivers/other/suspension").json()["suspended"]
    system.stop("api")

    for topic in ("driver-events", "driver-locations", "dispatch-commands"):
        system.send(topic, b"nonsense")
    system.await_records("dead-letters", 3)

    system.stop("dispatcher")
    restored = system.launch("dispatcher", state_dir=app.state_dir / "empty", **as_user("dispatcher"))
    with Receiver() as receiver:
        await_ready(system.launch("webhooks", webhooks={"crm": receiver.webhook()}, **as_user("webhooks")))
        send("ride-actions", rideId="ride", action="complete", driverId="d")
        await_ready(restored)
        system.event("ride", "completed")
        wait_for(lambda: receiver.taken("ride"), "a webhook")
        system.stop("webhooks")

    topic = system.settings.topic("dispatch-commands")
    assert read_committed(system.settings).registers[0].identities["dispatch-commands"] == topic_id(
        system.admin, topic
    )

    commands = [" ".join(psutil.Process(child.process.pid).cmdline()) for child in (*stages[:2], restored)]
    system.stop()
    shown = "".join(system.log + commands) + repr(app) + app.model_dump_json()
    assert "sesame" not in shown
    assert "uthoriz" not in shown


def test_an_app_cannot_write_to_the_dispatcher(system, as_user):
    app = system.settings.model_copy(update=as_user("app"))
    sender = Sender(app)
    sender.send([Outgoing("dispatch-commands", None, b"{}")])

    with pytest.raises(KafkaException, match="TOPIC_AUTHORIZATION_FAILED"):
        sender.flush(60)


def test_both_clients_log_in_with_the_other_mechanisms_and_with_a_certificate_alone(system, as_user):
    await_ready(
        *[system.launch("matcher", **as_user("matcher", way)) for way in ("PLAIN", "SCRAM-SHA-256", None)]
    )


def test_a_wrong_password_is_one_line_that_does_not_show_it(system, as_user):
    wrong = as_user("matcher") | {"sasl_password": SecretStr("wrong-sesame")}

    result = hexhail("run", "matcher", env=system.settings.model_copy(update=wrong).to_environment())

    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "the SCRAM-SHA-512 login of matcher was refused" in line
    assert "sesame" not in line


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"sasl_mechanism": "PLAIN", "sasl_password": "wrong-sesame"}, "PLAIN login of gate was refused"),
        ({"ssl_ca_file": "stranger.pem"}, "its certificate is not trusted"),
        ({"ssl_ca_file": None}, "its certificate is not trusted"),
        ({"ssl_certificate_file": None, "ssl_key_file": None}, "wants a client certificate"),
        ({"ssl_ca_file": "absent.pem"}, "cannot read the file that ssl_ca_file names"),
        ({"ssl_ca_file": "ca.key"}, "holds no PEM certificate"),
        ({"ssl_key_password": "wrong-sesame"}, "ssl_key_password is wrong"),
        ({"ssl_key_password": None}, "ssl_key_password is wrong"),
        ({"ssl_key_file": None}, "set both ssl_certificate_file and ssl_key_file"),
        ({"sasl_password": None}, "needs sasl_username and sasl_password"),
        ({"security_protocol": "SSL"}, "sasl_username is set, but security_protocol is SSL"),
    ],
)
@pytest.mark.usefixtures("system")
def test_a_mistake_is_named_without_waiting_for_the_time_limit(as_user, files, monkeypatch, mistake, cause):
    monkeypatch.chdir(files)

    with pytest.raises(HexhailError, match=cause) as raised:
        connect(Settings(**as_user("gate") | mistake), timeout_s=3600)

    assert "sesame" not in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.usefixtures("system")
def test_plaintext_to_a_tls_listener_points_at_the_protocol(addresses):
    with pytest.raises(HexhailError, match="check that security_protocol PLAINTEXT is that of its listener"):
        connect(Settings(bootstrap=addresses["SASL_SSL"]), timeout_s=1.5)


def test_an_api_that_may_not_read_the_holds_serves_all_but_plans_and_suspensions(system, as_user, tmp_path):
    api = Api(system, state_dir=tmp_path, **as_user("older-api")).await_ready()

    api.await_json("/rides", bool)
    wait_for(lambda: "let the API read driver-holds" in api.put("/drivers/d/suspension").text, "the refusal")
    assert "let the API read driver-holds" in api.get("/drivers/d/plan").text
    assert api.get("/readyz").status_code == 200
    system.stop("api")


def test_an_erasure_that_may_not_delete_a_profile_says_only_what_it_can_know(system, as_user, tmp_path):
    for driver, profile in (
        ("has-one", Profile("Driver 1")),
        ("had-one", Profile("Driver 2")),
        ("had-one", None),
    ):
        record = DRIVER.encode(Driver(driver, registration=Registration(profile, "a1", 0)))
        system.send("driver-holds", record, driver, partition=key_to_partition(driver.encode(), 4))
    system.flush()
    House(tmp_path, tmp_path / "w.duckdb").db.close()
    blind, reading = (
        system.settings.model_copy(update=as_user(each)) for each in ("eraser", "reading-eraser")
    )

    erase = "warehouse", "--db", tmp_path / "w.duckdb", "erase", "--driver", "never-had-one"
    unsure = hexhail(*erase, env=blind.to_environment())
    kept, gone = erase_profile(reading, "has-one"), erase_profile(reading, "had-one")

    denied = f"No delete_profile was sent, since Kafka denies writing to {PREFIX}ride-actions."
    assert unsure.returncode == 0, unsure.stderr
    assert f"{denied} Kafka denies reading {PREFIX}driver-holds, so it is not known" in unsure.stdout
    assert "keep any profile until a delete_profile" in unsure.stdout
    assert (kept.done, kept.is_kept) == (denied, True)
    assert (gone.done, gone.is_kept) == (
        f"{denied} The driver has no profile on {PREFIX}driver-holds now.",
        False,
    )
