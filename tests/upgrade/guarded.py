"""A broker on which each process has only the ACLs that a former release's manual gave it."""

import re
from contextlib import contextmanager

from confluent_kafka.admin import AclBinding, AclBindingFilter
from pydantic import SecretStr

from harness.release import release_source
from hexhail.local.broker import LocalBroker, free_port
from tests.system import wait_for
from topology.kafka.admin import connect
from topology.settings import Settings

USERS = "gate", "matcher", "dispatcher", "api"
_PASSWORD = "open-sesame"


class GuardedBroker:
    def __init__(self):
        self.addresses = {
            name: f"127.0.0.1:{free_port()}" for name in ("PLAINTEXT", "SASL_PLAINTEXT", "CONTROLLER")
        }
        self.bootstrap = self.addresses["PLAINTEXT"]
        """Here all is allowed."""

    @contextmanager
    def running(self, folder):
        passwords = " ".join(f'user_{user}="{_PASSWORD}"' for user in USERS)
        login = f"org.apache.kafka.common.security.plain.PlainLoginModule required {passwords};"
        protocols = "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"
        overrides = {
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": protocols,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
        }
        with LocalBroker(int(self.bootstrap.split(":")[1]), folder, overrides) as broker:
            connect(Settings(bootstrap=self.bootstrap), 60)
            yield self
            broker.stop(patience_s=0)

    def login(self, user):
        """As settings."""
        sasl = {"sasl_mechanism": "PLAIN", "sasl_username": user, "sasl_password": SecretStr(_PASSWORD)}
        return {"bootstrap": self.addresses["SASL_PLAINTEXT"], "security_protocol": "SASL_PLAINTEXT"} | sasl


def allow_as_released(system, commit):
    page, prefix = (release_source(commit) / "docs/security.md").read_text(), system.settings.topic_prefix
    rows = re.findall(r"^\| ([a-z]+) \| (\w+) \| (.+) \| (.+) \|$", page, re.M)
    every_topic = {
        name for _, kind, _, names in rows if kind == "Topic" for name in re.findall(r"`(.+?)`", names)
    }
    acls = {
        AclBinding(
            _constant(kind),
            prefix + name.rstrip("*"),
            "PREFIXED" if "*" in name else "LITERAL",
            f"User:{user}",
            "*",
            _constant(operation),
            "ALLOW",
        )
        for user, kind, operations, names in rows
        for name in re.findall(r"`(.+?)`", names) or every_topic
        for operation in operations.split(", ")
        if user in USERS
    }
    for outcome in system.admin.create_acls([*acls]).values():
        outcome.result()
    every = AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    wait_for(lambda: acls <= {*system.admin.describe_acls(every).result()}, "the ACLs")


def _constant(name):
    return re.sub(r"\B(?=[A-Z])", "_", name).upper()
