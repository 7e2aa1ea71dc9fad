"""Small model files, sound and otherwise."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def linear(weights, *, then="Identity", rows="records", kind=np.float32):
    """`x @ weights`, and one more operator."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node(then, ["z"], ["y"])]
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("x", element, [rows, len(weights)])],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(np.asarray(weights, kind), "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def external(tensor):
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")


def torch_linear(shape, classes):
    import torch

    return torch.nn.Linear(shape[0], classes)
