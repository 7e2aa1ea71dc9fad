"""What Flower runs. Both apps only relay messages, so the learner stays a process of the run.

Flower's own FedAvg strategy is of no use here: it turns integer counters into floats, and waits
for missing nodes for ever.
"""

import socket
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

from .messages import NodeMessage

server = ServerApp()
client = ClientApp()

_TWO_DAYS = 2 * 86_400
"""Seconds for which a message lives: longer than any `federation.timeout`."""


@server.main()
def relay(grid: Grid, context: Context) -> None:
    """Serve one learner's `Relay.exchange`, until that learner is gone."""
    line = socket.socket(socket.AF_UNIX)
    line.connect(str(context.run_config["socket"]))
    waiting: dict[str, int] = {}
    with Connection(line.detach()) as pipe, suppress(EOFError, BrokenPipeError):
        while True:
            request = NodeMessage.receive(pipe)
            for node in request.head["to"]:
                content = _content(NodeMessage(request.head["order"], request.weights))
                message = Message(content, node, "train", ttl=_TWO_DAYS)
                waiting |= {sent: node for sent in grid.push_messages([message]) if sent}
            replies = list(grid.pull_messages(list(waiting))) if waiting else []
            senders = [waiting.pop(reply.metadata.reply_to_message_id) for reply in replies]
            NodeMessage({"online": list(grid.get_node_ids()), "from": senders}).send(pipe)
            for reply in replies:
                _unpacked(reply).send(pipe)


@client.train()
def train(message: Message, context: Context) -> Message:
    from .node import answer

    config, order = context.node_config, _unpacked(message)
    if not (isinstance(config.get("run"), str) and isinstance(config.get("client"), int)):
        reply = NodeMessage({"error": "it lacks --node-config 'run=\"DIR\" client=N'"})
    elif "error" in order.head:
        reply = order
    else:
        reply = answer(Path(str(config["run"])), int(config["client"]), order)
    return Message(_content(reply), reply_to=message)


def _content(sent: NodeMessage) -> RecordDict:
    content = RecordDict({"config": ConfigRecord({"head": sent.label()})})
    if sent.weights:
        weights = Array("uint8", (len(sent.weights),), "safetensors", sent.weights)
        content["arrays"] = ArrayRecord({"weights": weights})
    return content


def _unpacked(message: Message) -> NodeMessage:
    if message.has_error():
        reason = message.error.reason or f"Flower's error {message.error.code}"
        return NodeMessage({"error": reason})
    try:
        label = str(message.content.config_records["config"]["head"])
        arrays = message.content.array_records.get("arrays")
        return NodeMessage.labelled(label, arrays["weights"].data if arrays else b"")
    except (KeyError, ValueError) as error:  # one node must not end the relay for all
        return NodeMessage({"error": f"a message could not be read: {error}"})
