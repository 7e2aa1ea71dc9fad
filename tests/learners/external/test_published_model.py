import io
import pickle

import joblib
import numpy as np
import pytest
import safetensors.numpy
import torch
from onnx import TensorProto, helper
from scipy.special import log_softmax

from privdrift.learners.external.model_files import kind_of_model
from privdrift.learners.external.published_model import PublishedModel
from privdrift.learners.external.settings import TrainerSettings
from privdrift.streams import InputError, Schema
from support.onnx_files import external, linear

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(50, 3)).astype(np.float32), RANDOM.normal(size=(3, 2))
FACTORY = "support.onnx_files:torch_linear"


def tried(file, outputs="logits", x=X, **settings):
    settings = TrainerSettings(topic="gated", outputs=outputs, **settings)
    model = PublishedModel(settings, Schema(("no", "yes"), (3,), tuple("abc")))
    model.load(file if isinstance(file, bytes) else file.SerializeToString())
    model.try_on(x)
    return model


def saved(save, **options):
    file = io.BytesIO()
    save({"weight": W}, file, **options)
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"rows": 1}, {"rows": 16}, {"kind": np.float64}])
def test_onnx_logits_are_the_models_own(options):
    model = tried(linear(W, **options))
    np.testing.assert_allclose(model.scores(X), X @ W, atol=1e-5)
    assert model.scores(X[:0]).shape == (0, 2)


def test_probabilities_become_their_logarithms_and_zeros_stay_finite():
    model = tried(linear(W, then="Softmax"), "probabilities")
    np.testing.assert_allclose(model.scores(X), log_softmax(X @ W, axis=1), atol=1e-5)
    assert np.isfinite(tried(linear(W, then="Hardmax"), "probabilities").scores(X)).all()


def test_safetensors_get_the_same_input_as_onnx():
    tensors = {"weight": np.ascontiguousarray(W.T), "bias": np.zeros(2)}
    file = safetensors.numpy.save(tensors)
    np.testing.assert_allclose(tried(file, model=FACTORY).scores(X), X @ W, atol=1e-5)
    with pytest.raises(InputError, match=r"trainer\.model"):
        tried(file)
    with pytest.raises(InputError, match=r"do not fit.*bias"):
        tried(safetensors.numpy.save({"weight": tensors["weight"]}), model=FACTORY)


@pytest.mark.parametrize(
    ("file", "outputs", "message"),
    [
        (linear(np.ones((3, 1))), "logits", r"outputs of shape \(50, 1\) for 50 records of 2"),
        (linear(np.ones(3)), "logits", r"outputs of shape \(50,\)"),
        (linear(W, then="Transpose"), "logits", r"outputs of shape \(2, 50\)"),
        (linear(np.ones((4, 2))), "logits", r"input .* It must take .*'records', 3"),
        (linear(W, then="Softmax"), "logits", 'Set it to "probabilities"'),
        (linear(W), "probabilities", "do not add up to 1"),
        (linear(W, then="Sqrt"), "logits", "not numbers"),
        (linear(W, then="RandomNormalLike"), "logits", "differently when asked again"),
        (linear(W, then="NoSuchOperator"), "logits", "cannot load"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_audited_is_refused_by_name(file, outputs, message):
    with pytest.raises(InputError, match=message):
        tried(file, outputs)


def test_one_of_several_outputs_must_be_named():
    file = linear(W, then="Neg")
    file.graph.output.append(helper.make_tensor_value_info("z", TensorProto.FLOAT, None))
    with pytest.raises(InputError, match=r"\['y', 'z'\].*trainer.output_name"):
        tried(file)
    np.testing.assert_allclose(tried(file, output_name="z").scores(X), X @ W, atol=1e-5)


def test_pickles_are_refused_however_they_were_saved():
    files = [saved(pickle.dump, protocol=protocol) for protocol in range(6)]
    files += [saved(torch.save), saved(joblib.dump), saved(joblib.dump, compress=3)]
    for file in files:
        with pytest.raises(InputError, match="pickle"):
            kind_of_model(file)


def test_rubbish_and_files_cut_short_are_refused():
    whole = linear(W).SerializeToString()
    for file in (b"", b"hello", whole[: len(whole) // 2], b"\xff" * 100):
        with pytest.raises(InputError, match="neither ONNX nor safetensors"):
            kind_of_model(file)


@pytest.mark.parametrize("where", ["initializer", "constant", "subgraph", "function"])
def test_external_data_is_refused_wherever_it_is(where):
    file, inner = linear(W), linear(W).graph
    external(inner.initializer[0])
    constant = helper.make_node("Constant", [], ["c"], value=inner.initializer[0])
    assert kind_of_model(file.SerializeToString()) == "onnx"
    if where == "initializer":
        external(file.graph.initializer[0])
    elif where == "constant":
        file.graph.node.append(constant)
    elif where == "subgraph":
        file.graph.node.append(helper.make_node("If", ["b"], ["c"], then_branch=inner))
    else:
        file.functions.append(helper.make_function("own", "f", [], ["c"], [constant], []))
    with pytest.raises(InputError, match="external data"):
        kind_of_model(file.SerializeToString())
