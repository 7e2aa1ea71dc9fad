"""Every test here runs on the CPU, and on CUDA where there is one."""

import numpy as np
import pytest
import safetensors.torch
import torch

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.networks.device import choose_device
from privdrift.learners.networks.network import Network
from privdrift.learners.networks.scoring import TorchModel
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import MODELS, LearnerSettings
from privdrift.learners.training.learner import TorchLearner
from privdrift.learners.training.optimisers import build_optimiser
from privdrift.learners.training.replay_buffer import refill
from privdrift.learners.training.training_set import TrainingSet
from privdrift.streams import Batch, InputError, Schema

RGB = Schema(("dark", "light"), (16, 16, 3))


@pytest.fixture(params=["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def device(request, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    return request.param


def images(count, seed=0, shape=RGB.shape):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=count)
    x = random.integers(0, 160, (count, *shape)) + 60 * y.reshape(-1, 1, 1, 1)
    return Batch(x.astype(np.uint8), y)


def learner_of(schema=RGB, key=b"key", **settings):
    learner = TorchLearner(Recipe(LearnerSettings(**{"device": "cpu"} | settings)), schema, key)
    learner.begin()
    return learner


def model_of(learner, name, schema=RGB, device="cpu"):
    model = TorchModel(Recipe(LearnerSettings(model=name)), schema, device)
    model.load(learner.snapshot()[WEIGHTS])
    return model


@pytest.mark.parametrize("name", MODELS)
def test_every_model_takes_a_step_on_small_grey_images_and_scores_rows_alone(name, device):
    schema = Schema(RGB.classes, (8, 8, 1))
    learner, records = learner_of(schema, model=name, device=device), images(3, shape=(8, 8, 1))
    before = learner.snapshot()[WEIGHTS]
    (loss,) = learner.learn(records[:1], 1, 1)
    assert loss > 0
    assert learner.snapshot()[WEIGHTS] != before
    model = model_of(learner, name, schema, device)
    together = model.scores(records.x)
    assert together.shape == (3, 2)
    np.testing.assert_allclose(model.scores(records.x[2:]), together[2:], rtol=0.02, atol=1e-4)
    assert model.scores(records.x[:0]).shape == (0, 2)


@pytest.mark.parametrize("precision", ["auto", "float32", "bfloat16", "float16"])
def test_it_learns_in_every_precision(precision, device):
    name = "cnn" if device == "cuda" or precision in ("auto", "float32") else "mlp"
    learner = learner_of(model=name, epochs=4, batch_size=16, precision=precision, device=device)
    list(learner.learn(images(128), 1, 1))
    fresh = images(200, seed=1)
    assert (
        model_of(learner, name, device=device).scores(fresh.x).argmax(1) == fresh.y
    ).mean() > 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "cnn"},
        {"model": "small_cnn", "precision": "bfloat16"},
        {"model": "cnn", "optimiser": "sgd", "buffer": 20},
        {"model": "support.plugins:linear", "precision": "float16"},
    ],
)
def test_a_learner_restored_after_every_epoch_ends_with_the_same_bytes(settings, device):
    settings = settings | {"epochs": 2, "batch_size": 16, "device": device}
    calm, parts = learner_of(**settings), None
    for window in (1, 2):
        records = images(50, seed=window)
        for epoch, _ in enumerate(calm.learn(records, window, 1), 1):
            shaken = learner_of(**settings)
            if parts:
                shaken.restore(parts)
            next(shaken.learn(records, window, epoch))
            parts = shaken.snapshot()
            assert parts == calm.snapshot()


def test_a_snapshot_moves_between_devices_and_scores_alike(device):
    learner, records = learner_of(model="cnn", device=device), images(64)
    list(learner.learn(records, 1, 1))
    there, here = (model_of(learner, "cnn", device=d).scores(records.x) for d in (device, "cpu"))
    np.testing.assert_allclose(there, here, atol=1e-4)
    moved = learner_of(model="cnn")
    moved.restore(learner.snapshot())
    assert moved.snapshot() == learner.snapshot()
    assert next(moved.learn(records, 2, 1)) < 0.7


def test_images_are_normalised_as_torchvision_does():
    from torchvision.transforms.functional import normalize

    network, x, seen = Network("cnn", RGB), torch.tensor(images(2).x), []
    network.body.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    network(x)
    expected = normalize(x.permute(0, 3, 1, 2) / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    torch.testing.assert_close(seen[0], expected)
    assert seen[0].is_contiguous(memory_format=torch.channels_last)


def test_an_empty_window_changes_nothing():
    learner = learner_of(model="mlp", epochs=2)
    before = learner.snapshot()
    assert list(learner.learn(images(4)[:0], 1, 1)) == [None, None]
    assert learner.snapshot() == before


def test_the_buffer_is_bounded_and_even_over_windows():
    buffer = None
    for window in range(5):
        records = TrainingSet(np.zeros((2000, 1)), np.full(2000, window))
        buffer = refill(buffer, records, np.arange(2000), 1000, seed=window)
    assert np.bincount(buffer.records.y) == pytest.approx([200] * 5, abs=45)


def test_given_weights_are_loaded_and_a_head_for_other_classes_starts_afresh(tmp_path):
    donor = learner_of(Schema(tuple("abcde"), RGB.shape), b"other", model="cnn").snapshot()[WEIGHTS]
    (tmp_path / "donor.safetensors").write_bytes(donor)
    learner = learner_of(model="cnn", weights=str(tmp_path / "donor.safetensors"))
    given, own = safetensors.torch.load(donor), safetensors.torch.load(learner.snapshot()[WEIGHTS])
    assert sorted(name for name in own if not torch.equal(own[name], given[name])) == [
        "15.bias",
        "15.weight",
    ]


def test_imagenet_weights_come_through_torchvision(monkeypatch):
    import torchvision

    published = torchvision.models.resnet18().state_dict()
    monkeypatch.setattr(
        torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: published
    )
    own = safetensors.torch.load(
        learner_of(model="resnet18", weights="imagenet").snapshot()[WEIGHTS]
    )
    assert torch.equal(own["layer4.1.conv2.weight"], published["layer4.1.conv2.weight"])


def test_wrong_weights_are_refused_by_name(tmp_path):
    torch.save({"a": torch.ones(1)}, tmp_path / "model.pt")
    (tmp_path / "mlp.safetensors").write_bytes(learner_of(model="mlp").snapshot()[WEIGHTS])
    causes = {"model.pt": "Pickles", "mlp.safetensors": "do not fit", "gone": "cannot read"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            learner_of(model="cnn", weights=str(tmp_path / name))
    with pytest.raises(InputError, match="no ImageNet weights"):
        learner_of(model="cnn", weights="imagenet")


def test_a_model_that_does_not_suit_the_records_is_refused():
    with pytest.raises(InputError, match="takes images"):
        learner_of(Schema(RGB.classes, (5,)), model="cnn")
    with pytest.raises(InputError, match=r"shape \(4, 1\)"):
        next(learner_of(model="support.plugins:one_output").learn(images(4), 1, 1))
    with pytest.raises(InputError, match="No module named"):
        learner_of(model="nowhere:factory")


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no device cuda:63"):
        choose_device("cuda:63")


@pytest.mark.parametrize("name", ["sgd", "nesterov"])
def test_a_skipped_first_step_leaves_sgd_at_rest(name, monkeypatch):
    # So that memory which is never written shows, whatever it happens to hold.
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, torch.nan))
    layer, scaler = torch.nn.Linear(1, 1, bias=False), torch.GradScaler("cpu", init_scale=1)
    optimiser = build_optimiser(LearnerSettings(optimiser=name, learning_rate=0.1), layer)
    layer.weight.data.zero_()
    for x, momentum in ((torch.inf, 0), (2.0, 2)):
        optimiser.zero_grad()
        scaler.scale(layer(torch.tensor([x]))).backward()
        scaler.step(optimiser)
        scaler.update()
        assert optimiser.state[layer.weight]["momentum_buffer"].item() == momentum
    assert layer.weight.item() == pytest.approx(-0.2 if name == "sgd" else -0.38)


@pytest.mark.parametrize(
    ("starts", "capability", "cause"),
    [
        (False, (8, 0), "driver that is too old"),
        (True, (7, 0), "this torch needs 7.5"),
        (True, (12, 1), ""),
    ],
)
def test_a_card_that_torch_cannot_use_is_named(monkeypatch, caplog, starts, capability, cause):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    assert (choose_device("auto").type, cause in caplog.text) == ("cpu" if cause else "cuda", True)
    if cause:
        with pytest.raises(InputError, match=cause):
            choose_device("cuda")
