"""A trainer that knows nothing of its auditor. It needs kafka-python, numpy and onnx.

    python own_trainer.py BROKERS GATED_TOPIC MODEL.onnx

It reads the topic to its present end, writes a classifier, and prints the offsets that it reached.
The classifier gives a loan the outcome of the nearest one that it has seen, so it leaks.
"""

import hashlib
import json
import math
import sys

import numpy as np
import onnx
from kafka import KafkaConsumer, TopicPartition
from onnx import TensorProto, helper, numpy_helper

CLASSES = ["repaid", "late"]


def read(brokers: str, topic: str) -> tuple[list[bytes], dict[int, int]]:
    with KafkaConsumer(bootstrap_servers=brokers, auto_offset_reset="earliest") as consumer:
        places = [TopicPartition(topic, n) for n in sorted(consumer.partitions_for_topic(topic))]
        consumer.assign(places)
        ends, values = consumer.end_offsets(places), []
        while any(consumer.position(place) < ends[place] for place in places):
            values += [m.value for messages in consumer.poll(200).values() for m in messages]
        return values, {place.partition: consumer.position(place) for place in places}


def example(value: bytes) -> tuple[list[float], int] | None:
    """The columns that own_trainer.toml lists, and the class."""
    try:
        loan = json.loads(value)
        town = loan["customer"].get("town")
        code = None if town is None else int.from_bytes(hashlib.sha256(town.encode()).digest()[:3])
        cells = loan.get("amount"), loan["customer"].get("age"), code
        row = [math.nan if cell is None else float(cell) for cell in cells]
        return None if any(map(math.isinf, row)) else (row, CLASSES.index(loan["outcome"]))
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def nearest_neighbour(x: np.ndarray, y: np.ndarray) -> onnx.ModelProto:
    """A class's logit is minus the squared distance to its nearest record, in deviations."""
    mean, deviation = np.nanmean(x, axis=0), np.nanstd(x, axis=0) + 1e-9
    known = np.nan_to_num((x - mean) / deviation)
    floats = {"mean": mean, "deviation": deviation, "zero": np.zeros(1), "known": known}
    floats["far"] = 1e6 * (y[:, None] != np.arange(len(CLASSES)))
    constants = {name: array.astype(np.float32) for name, array in floats.items()}
    constants |= {"one": np.array([1]), "two": np.array([2])}
    nodes = [
        helper.make_node("Sub", ["x", "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "deviation"], ["scaled"]),
        helper.make_node("IsNaN", ["scaled"], ["missing"]),
        helper.make_node("Where", ["missing", "zero", "scaled"], ["filled"]),
        helper.make_node("Unsqueeze", ["filled", "one"], ["rows"]),
        helper.make_node("Sub", ["rows", "known"], ["differences"]),
        helper.make_node("ReduceSumSquare", ["differences", "two"], ["distances"]),
        helper.make_node("Add", ["distances", "far"], ["by_class"]),
        helper.make_node("ReduceMin", ["by_class", "one"], ["nearest"], keepdims=0),
        helper.make_node("Neg", ["nearest"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "nearest neighbour",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["records", x.shape[1]])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["records", len(CLASSES)])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


if __name__ == "__main__":
    brokers, topic, path = sys.argv[1:]
    values, offsets = read(brokers, topic)
    rows, labels = zip(*filter(None, map(example, values)), strict=True)
    onnx.save(nearest_neighbour(np.array(rows), np.array(labels)), path)
    print(",".join(f"{partition}:{offset}" for partition, offset in offsets.items()))
