"""The manual's diagrams, tables and links, against the code."""

import re
from collections import defaultdict
from typing import get_args

import pytest
from msgspec.structs import fields

from processors.dispatcher.ride.stages import AnyStage, Broadcast, Hailing, Searching
from processors.dispatcher.ride.transitions import TRANSITIONS, Trigger
from processors.schema.events import InboxMessage, Match, RideEvent, SurgePrice, ZoneEvent
from tests.system import ROOT
from topology.graph import INPUTS, NODES, STAGES, TOPICS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_DRAWN = {"shard-map", "dead-letters", "inquiries", "inquiry-replies"}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def section(name, title):
    return re.search(rf"^#+ {re.escape(title)}\n(.*?)(?=^#+ |\Z)", page(name), re.M | re.S)[1]


def quoted(text):
    return set(re.findall(r"`([^`]+)`", text))


def test_the_diagram_of_topics_is_the_graphs():
    writes, reads = defaultdict(set), defaultdict(set)
    for writer, topics, reader in re.findall(r"^  (\w+) -- (.+) --> (\w+)", page("architecture"), re.M):
        writes[writer].update(topics.split(", "))
        reads[reader].update(topics.split(", "))

    assert writes["apps"] == set(INPUTS)
    for stage in STAGES:
        node = NODES[stage]
        assert writes[stage] == set(node.writes) - NOT_DRAWN
        assert reads[stage] == {*node.follows, *node.shares} - NOT_DRAWN


def test_the_table_of_acls_is_the_graphs():
    documented = defaultdict(set)
    for user, kind, operation, names in re.findall(
        r"^\| (\w+) \| (\w+) \| (\w+) \| (.+) \|$", page("security"), re.M
    ):
        documented[user, kind, operation] |= quoted(names)

    for name, node in NODES.items():
        assert documented[name, "Topic", "Read"] == {*node.follows, *node.shares}
        assert documented[name, "Topic", "Write"] == set(node.writes)
        assert documented[name, "Group", "Read"] == {f"hexhail-{each}" for each in node.joins_groups}
        assert documented[name, "Group", "Describe"] == {f"hexhail-{each}" for each in node.describes_groups}


def test_the_table_of_topics_is_the_graphs():
    rows = re.findall(r"^\| (`.+?) \| (.+?) \|", section("topics", "Topics"), re.M)
    roles = {
        name: "input" if role.startswith("In:") else "internal" if role.startswith("Internal") else "output"
        for names, role in rows
        for name in quoted(names)
    }

    assert roles == {name: topic.role for name, topic in TOPICS.items()}


def is_drawn(cause, source):
    """The page says that it leaves out operators' actions, and a ride's change from one driver to another."""
    # Only these stages claim for themselves. Other grants are for an operator, or for a sooner driver.
    changes_driver = source not in (Searching, Hailing, Broadcast) and cause in (
        Trigger.GRANT,
        Trigger.REFUSAL,
    )
    return not (changes_driver or cause.name.startswith("OPERATOR_"))


def test_the_state_diagram_has_the_tables_moves():
    drawn = set(re.findall(r"^  (\w+) --> (\w+)", page("architecture"), re.M))
    moves = {
        (source.__name__.lower(), target.__name__.lower())
        for row in TRANSITIONS
        for source in row.sources
        for target in row.targets
        if source is not target and any(is_drawn(cause, source) for cause in row.causes)
    }

    # It also leaves out the exits that these two share with `matched`.
    left_out = {
        (later, target) for source, target in moves if source == "matched" for later in ("enroute", "arrived")
    }
    assert drawn == moves - left_out
    assert {stage for move in drawn for stage in move} == {
        each.__name__.lower() for each in get_args(AnyStage)
    }


@pytest.mark.parametrize(
    ("name", "title", "kind", "base"),
    [
        ("topics", "`matched-rides`", Match, None),
        ("topics", "`ride-events`", RideEvent, Match),
        ("topics", "`driver-inbox`", InboxMessage, Match),
        ("prices", "`surge-prices`", SurgePrice, None),
        ("cities", "`zone-events`", ZoneEvent, None),
    ],
)
def test_the_fields_of_each_output_are_those_documented(name, title, kind, base):
    documented = {
        field for cell in re.findall(r"^\| (`.+?) \|", section(name, title), re.M) for field in quoted(cell)
    }

    assert documented == {each.encode_name for each in fields(kind)} - {
        each.encode_name for each in (fields(base) if base else ())
    }


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_and_paths_lead_somewhere(file):
    text = re.sub(r"```.*?```", "", file.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = file.parent / target if target else file
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.+)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                anchor
            )
    packages = (
        "kernel|partitioners|processors|topology|hexhail|harness|tests|benchmarks|scripts|docs|examples"
    )
    for path in re.findall(rf"`((?:{packages})/[\w./-]*)`", text):
        assert (ROOT / path).exists(), path
