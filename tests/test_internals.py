"""Two modules rely on libraries' private parts. An upgrade that moves one must fail here."""

import ast
import inspect
import re

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hexhail.api import uvicorn_internals
from tests.system import ROOT
from topology.runners.matcher import faust_internals

MODULES = [faust_internals, uvicorn_internals]
OUR_OWN = {"__init__", "shorten_idle_fetches", "_end_now", "abort"}
OUR_OWN |= {"_parse", "_decline_upgrade", "_refuse", "_report"}


def overrides():
    for module in MODULES:
        for kind in vars(module).values():
            if inspect.isclass(kind) and kind.__module__ == module.__name__:
                methods = (name for name, value in vars(kind).items() if inspect.isfunction(value))
                yield from (
                    (kind, name) for name in methods if name not in OUR_OWN and not name.startswith("__")
                )


def source_with_bases(kind):
    return "".join(
        inspect.getsource(each) for each in kind.__mro__ if each.__module__ not in ("builtins", "_abc")
    )


@pytest.mark.parametrize(("kind", "name"), [*overrides()])
def test_what_is_overridden_is_still_there_with_the_same_parameters(kind, name):
    ours, theirs = vars(kind)[name], getattr(kind.__base__, name)

    assert [*inspect.signature(ours).parameters] == [*inspect.signature(theirs).parameters]
    assert inspect.iscoroutinefunction(ours) == inspect.iscoroutinefunction(theirs)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *((Consumer, name) for name in ("_acked", "_acked_index", "_thread")),
        (AIOKafkaConsumerThread, "_consumer"),
        (AIOKafkaConsumer, "_fetcher"),
        *((Fetcher, name) for name in ("_prefetch_backoff", "_fetch_max_wait_ms")),
        *(
            (HttpToolsProtocol, name)
            for name in (
                "transport",
                "send_400_response",
                "cycle.body",
                "cycle.disconnected",
                "url",
                "headers",
                "loop",
                "parser",
                "_unset_keepalive_if_required",
            )
        ),
    ],
)
def test_what_is_reached_into_is_still_in_use(kind, name):
    assert f"self.{name}" in source_with_bases(kind)


def test_no_other_module_builds_on_a_class_of_faust_or_uvicorn():
    def bases(file):
        classes = (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ClassDef))
        return [ast.unparse(base) for node in classes for base in node.bases]

    files = [file for package in ("topology", "hexhail") for file in (ROOT / package).rglob("*.py")]
    subclassing = {
        file.stem for file in files if any(base.startswith(("faust.", "uvicorn.")) for base in bases(file))
    }
    deep = {
        file.stem
        for file in files
        if re.search(
            r"from (faust\.transport|faust\.app|uvicorn\.|aiokafka(?!\.(abc|conn|errors|protocol)))",
            file.read_text(),
        )
    }

    assert subclassing == deep == {"faust_internals", "uvicorn_internals"}
