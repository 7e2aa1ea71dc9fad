"""The steps on the CPU, and on CUDA where there is one. This needs no pytest and no install:

python tests/learners/test_device_path.py -v
"""

import copy
import sys
import unittest
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import torch
from torch._dynamo.utils import counters
from torch.nn.functional import cross_entropy

with patch.object(
    sys, "path", [str(Path(__file__).resolve().parents[2] / "benchmarks"), *sys.path]
):
    from bare_learner import BareLearner

from privdrift.learners.networks import device as transfer
from privdrift.learners.networks.device import choose_precision
from privdrift.learners.training import captured, feed
from privdrift.learners.training.augment import augment
from privdrift.learners.training.optimisers import moments_of, restore_moments
from privdrift.streams.errors import InputError

SHAPE = (8, 8, 3)
needs_cuda = unittest.skipUnless(torch.cuda.is_available(), "needs a CUDA device")


def images(count, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=count)
    return (random.integers(0, 160, (count, *SHAPE)) + 60 * y[:, None, None, None]).astype("u1"), y


def state_of(learner):
    return copy.deepcopy((learner.network.body.state_dict(), moments_of(learner.optimiser)))


class OnDevice(unittest.TestCase):
    device = "cpu"

    def setUp(self):
        self.enterContext(torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False))

    def learner(self, **settings):
        usual = {"model": "small_cnn", "device": self.device, "batch_size": 16}
        return BareLearner(SHAPE, 2, **usual | settings)

    def trained(self, counts, **settings):
        learner = self.learner(**settings)
        for window, count in enumerate(counts, 1):
            learner.epoch(learner.feed(*images(count, window)), window)
        return learner

    def assert_learned(self, learner):
        x, y = images(100, seed=99)
        scores = learner.network.eval()(torch.tensor(x, device=self.device))
        self.assertGreater((scores.argmax(1).cpu().numpy() == y).mean(), 0.9)


class TestSteps(OnDevice):
    def test_mixed_precision_computes_in_half_and_keeps_float32_weights(self):
        for name in ("bfloat16", "float16"):
            learner, seen = self.learner(model="cnn", precision=name), set()
            for layer in learner.network.body[:12]:
                layer.register_forward_hook(lambda _, __, out, seen=seen: seen.add(out.dtype))
            learner.epoch(learner.feed(*images(4)))
            self.assertEqual(seen, {getattr(torch, name)})
            self.assertEqual({p.dtype for p in learner.network.parameters()}, {torch.float32})

    def test_a_bfloat16_gradient_points_where_plain_autograd_does(self):
        learner, (x, y) = self.learner(model="cnn", precision="bfloat16"), images(16)
        plain = copy.deepcopy(learner.network).cpu()
        cross_entropy(plain(torch.tensor(x)), torch.tensor(y)).backward()
        learner.epoch(learner.feed(x, y))
        for own, exact in zip(learner.network.parameters(), plain.parameters(), strict=True):
            error = (own.grad.cpu() - exact.grad).norm() / exact.grad.norm()
            self.assertTrue(0 < error < 0.3, error)

    def test_it_learns_in_bfloat16(self):
        self.assert_learned(self.trained([160] * 3, precision="bfloat16"))

    def test_a_window_that_does_not_fit_gives_the_same_weights(self):
        for kind in ("none", "shift_flip", "crop"):
            resident = self.trained([50, 1], augment=kind)
            with patch.object(feed, "has_room", return_value=False):
                streamed = self.trained([50, 1], augment=kind)
            torch.testing.assert_close(state_of(streamed), state_of(resident), rtol=0, atol=0)

    def test_either_layout_gives_the_same_weights(self):
        settings = {"model": "cnn", "precision": "float32", "optimiser": "sgd"}
        last, plain = (self.trained([50], channels_last=on, **settings) for on in (True, False))
        torch.testing.assert_close(state_of(plain), state_of(last), rtol=1e-3, atol=1e-4)
        for learner, usual in ((last, False), (plain, True)):
            layer, seen = learner.network.body[4], []
            layer.register_forward_pre_hook(lambda _, given, seen=seen: seen.append(given[0]))
            learner.epoch(learner.feed(*images(4)))
            self.assertEqual((layer.weight.is_contiguous(), seen[0].is_contiguous()), (usual,) * 2)

    def test_grey_images_take_the_plain_layout_too(self):
        learner, seen = BareLearner((8, 8, 1), 2, device=self.device, channels_last=False), []
        learner.network.body[4].register_forward_pre_hook(lambda _, given: seen.append(given[0]))
        learner.network(torch.zeros(4, 8, 8, 1, dtype=torch.uint8, device=self.device))
        self.assertTrue(seen[0].is_contiguous())


class Recording:
    """Stands in for CUDA's graphs: capture takes no step, and a replay reads the same tensors."""

    def __init__(self, step):
        self.step, self.open, self.replays = step, None, 0

    def __call__(self, batch):
        if self.open is None:
            return self.step(batch)
        loss = torch.zeros(())

        def replay():
            self.replays += 1
            loss.copy_(self.step(batch))

        self.open.replay = replay
        return loss

    @contextmanager
    def graph(self, graph, stream):
        self.open = graph
        yield
        self.open = None


class TestCaptured(OnDevice):
    def test_every_batch_is_trained_on_once_and_in_order(self):
        eager, graphed = (self.learner(precision="float32") for _ in range(2))
        step, recordings = graphed.stepper._step, []

        def steps(_, optimiser, device):
            recordings.append(Recording(lambda batch: step(loss_of, batch)))
            cuda.graph = recordings[-1].graph
            return captured.CapturedSteps(recordings[-1], optimiser, device)

        def loss_of(network, batch):
            return cross_entropy(network(batch.x), batch.y)

        cuda = Mock(CUDAGraph=Mock, device=nullcontext, stream=nullcontext)
        graphed.stepper._captures = True
        with (
            patch.object(captured, "torch", Mock(cuda=cuda)),
            patch("privdrift.learners.training.stepper.CapturedSteps", steps),
        ):
            for number in (1, 2):  # six steps of 16 records, and six of 15
                losses = [e.epoch(e.feed(*images(186)), number=number) for e in (eager, graphed)]
                self.assertEqual(*losses)
        self.assertEqual([each.replays for each in recordings], [6, 6])
        torch.testing.assert_close(state_of(graphed), state_of(eager), rtol=0, atol=0)

    def test_it_is_refused_without_a_card(self):
        with self.assertRaisesRegex(InputError, "needs a CUDA card"):
            self.learner(cuda_graph=True)


@needs_cuda
class TestCapturedOnCuda(OnDevice):
    device = "cuda"

    def test_it_trains_as_eager_steps_do(self):
        for optimiser in ("adam", "nesterov"):
            settings = {"precision": "float32", "optimiser": optimiser}
            eager, graphed = (
                self.trained([186, 9, 160], cuda_graph=on, **settings) for on in (False, True)
            )
            torch.testing.assert_close(state_of(graphed), state_of(eager), rtol=1e-3, atol=1e-4)


class TestCompiled(OnDevice):
    def setUp(self):
        super().setUp()
        torch.compiler.reset()
        counters.clear()
        self.addCleanup(torch.compiler.reset)

    def test_it_trains_as_eager_steps_do_and_a_restart_computes_alike(self):
        settings = {"model": "small_cnn" if self.device == "cuda" else "slab"}
        settings |= {"precision": "float32", "optimiser": "sgd"}
        calm = self.trained([96, 9], compile=True, **settings)
        weights, moments = state_of(calm)
        calm.epoch(calm.feed(*images(64, 3)), 3)
        self.assertGreater(counters["inductor"].total(), 0)
        eager = self.trained([96, 9, 64], **settings)
        torch.testing.assert_close(state_of(calm), state_of(eager), rtol=1e-3, atol=1e-4)
        torch.compiler.reset()
        resumed = self.learner(compile=True, **settings)
        resumed.network.body.load_state_dict(weights)
        restore_moments(resumed.optimiser, moments)
        resumed.epoch(resumed.feed(*images(64, 3)), 3)
        exactly = {"rtol": 0, "atol": 0} if self.device == "cpu" else {"rtol": 1e-3, "atol": 1e-4}
        torch.testing.assert_close(state_of(resumed), state_of(calm), **exactly)


@needs_cuda
class TestStepsOnCuda(TestSteps):
    device = "cuda"

    def test_a_window_stays_on_the_card_only_if_it_has_room(self):
        learner, card = self.learner(), torch.device("cuda")
        self.assertEqual(learner.feed(*images(8)).home.type, "cuda")
        self.assertFalse(transfer.has_room(torch.cuda.mem_get_info()[1] // 2, card))

    def test_copies_arrive_whole_while_the_card_is_far_behind(self):
        card, sums = torch.device("cuda"), []
        for number in range(50):
            sent = transfer.send(torch.full((1 << 20,), number), card)
            torch.cuda._sleep(10_000_000)
            sums.append(sent.sum())
        self.assertEqual(torch.stack(sums).tolist(), [number << 20 for number in range(50)])

    def test_taking_a_step_s_records_never_waits_for_the_card(self):
        with patch.object(feed, "has_room", return_value=False):
            streamed = self.learner(augment="crop").feed(*images(8))
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        torch.cuda.set_sync_debug_mode("error")
        x, y, _ = streamed.take(torch.arange(4))
        self.assertTrue(augment(x, "shift_flip").is_cuda and y.is_cuda)


@needs_cuda
class TestCompiledOnCuda(TestCompiled):
    device = "cuda"

    def test_it_learns_in_mixed_precision_through_cuda_graphs(self):
        for precision in ("auto", "float16"):
            self.assert_learned(self.trained([159] * 3, compile=True, precision=precision))
        self.assertEqual(counters["inductor"]["cudagraph_skips"], 0)


class TestChoices(unittest.TestCase):
    def test_a_cpu_trains_in_bfloat16_only_if_it_has_the_instructions(self):
        real = dict(torch.cpu.get_capabilities())
        self.assertEqual("avx512_bf16" in real, real["architecture"] == "x86_64")
        for native, expected in ((True, torch.bfloat16), (False, torch.float32)):
            found, seen = real | {"avx512_f": True, "avx512_bf16": native}, []
            with patch.object(torch.cpu, "get_capabilities", return_value=found):
                learner = BareLearner(SHAPE, 2, device="cpu")
            learner.network.register_forward_hook(lambda *a, seen=seen: seen.append(a[2].dtype))
            learner.epoch(learner.feed(*images(2)))
            self.assertEqual(seen, [expected])

    def test_a_card_trains_in_the_best_precision_of_its_generation(self):
        for generation, name in ((6, "float32"), (7, "float16"), (8, "bfloat16"), (9, "bfloat16")):
            with patch.object(torch.cuda, "get_device_capability", return_value=(generation, 0)):
                self.assertEqual(
                    choose_precision("auto", torch.device("cuda")), getattr(torch, name)
                )

    def test_records_without_room_stay_on_the_host_and_each_step_reaches_the_device(self):
        learner = BareLearner(SHAPE, 2, device="cpu", augment="shift_flip")
        learner.device = torch.device("meta")  # which every machine has
        self.assertEqual(learner.feed(*images(8)).home.type, "meta")
        taken = patch.object(torch.Tensor, "to", side_effect=torch.OutOfMemoryError)
        for crowded in (patch.object(feed, "has_room", return_value=False), taken):
            with crowded:
                streamed = learner.feed(*images(8))
            x, y, _ = streamed.take(torch.arange(3))
            self.assertEqual((streamed.home.type, x.is_meta, y.is_meta), ("cpu", True, True))


if __name__ == "__main__":
    unittest.main()
