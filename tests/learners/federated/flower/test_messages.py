"""What the apps make of Flower's messages."""

import json
from types import SimpleNamespace

import pytest
from flwr.app import RecordDict

from privdrift.learners.federated.flower import apps
from privdrift.learners.federated.flower.messages import NodeMessage, fingerprint
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings

MESSAGE = NodeMessage({"client": 2, "reply": {"facts": {"epsilon_spent": 2.5}}}, b"weights")


def received(content):
    return apps._unpacked(SimpleNamespace(has_error=lambda: False, content=content))


def relabelled(change):
    content = apps._content(MESSAGE)
    content.config_records["config"]["head"] = change(MESSAGE.label())
    return content


@pytest.mark.parametrize("sent", [MESSAGE, NodeMessage({"client": 2})])
def test_a_message_arrives_as_it_was_sent(sent):
    assert received(apps._content(sent)) == sent


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RecordDict(), "config"),
        (relabelled(lambda label: label.replace("2.5", "0.5")), "checksum"),
        (
            relabelled(lambda _: NodeMessage(MESSAGE.head, b"others").label()),
            "weights do not match",
        ),
        (relabelled(lambda label: json.dumps(json.loads(label) | {"format": 2})), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_message_becomes_an_error_of_its_node(content, cause):
    assert cause in received(content).head["error"]


def test_a_later_release_s_new_key_or_a_host_s_own_leaves_a_node_its_state():
    class Later(LearnerSettings):
        new: int = 1

    ours = fingerprint(Recipe(LearnerSettings()))
    assert fingerprint(Recipe(Later())) == fingerprint(Recipe(LearnerSettings(threads=3))) == ours
    assert fingerprint(Recipe(Later(new=2))) != ours
