"""The GPU's tests and benchmarks run where only torch, torchvision and NumPy are installed."""

import runpy
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution

import numpy as np
import pytest
from packaging.requirements import Requirement

from privdrift.learners.interfaces import WEIGHTS
from privdrift.learners.recipe import Recipe
from privdrift.learners.settings import LearnerSettings
from privdrift.learners.training.learner import TorchLearner
from privdrift.streams import Batch, Schema
from support.runs import ROOT

SCRIPT = """
import runpy, sys
from importlib.util import find_spec

assert not any(map(find_spec, ["privdrift", "pydantic", "pyarrow", "safetensors", "pytest"]))

def run(script, *arguments):
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")

sys.path.append("benchmarks")
small = "--device", "cpu", "--batch", "2"
one = "--records", "2", "--models", "resnet18", "--ways", "streamed"
run("benchmarks/device_speed.py", *small, *one)
run("benchmarks/step_profile.py", *small, "--steps", "1")
import privdrift.learners.training.compiled
run("tests/learners/test_device_path.py", "-k", "TestSteps.", "-k", "TestChoices")
"""


def link_with_requirements(names, site):
    """Stock `site` as pip would for these packages alone."""
    wanted, seen = [Requirement(name) for name in names], set()
    while wanted:
        need = wanted.pop()
        if (key := (need.name, *sorted(need.extras))) in seen:
            continue
        seen.add(key)
        try:
            package = distribution(need.name)
        except PackageNotFoundError:
            continue
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).is_symlink():
                (site / top).symlink_to(package.locate_file(top))
        for each in map(Requirement, package.requires or ()):
            if not each.marker or any(
                each.marker.evaluate({"extra": e}) for e in ("", *need.extras)
            ):
                wanted.append(each)


@pytest.mark.slow
def test_they_pass_with_every_other_package_hidden(tmp_path, monkeypatch):
    link_with_requirements(["torch", "torchvision", "numpy"], tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = [sys.executable, "-S", "-c", SCRIPT]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Ran 9 tests" in done.stderr
    assert "resnet18, batch 2, streamed: " in done.stdout
    assert "aten::convolution_backward" in done.stdout


@pytest.mark.parametrize("given", [{}, {"augment": "crop", "precision": "bfloat16"}])
def test_the_bare_learner_trains_exactly_as_the_real_one(given):
    bare_learner = runpy.run_path(str(ROOT / "benchmarks/bare_learner.py"))
    given, shape, random = given | {"device": "cpu"}, (4, 4, 3), np.random.default_rng(0)
    records = Batch(random.integers(256, size=(70, *shape), dtype=np.uint8), np.arange(70) % 2)
    real = TorchLearner(Recipe(LearnerSettings(**given)), Schema(("a", "b"), shape), b"key")
    bare = bare_learner["BareLearner"](shape, 2, **given)
    assert bare.epoch(bare.feed(records.x, records.y)) == next(real.learn(records, 1, 1))
    assert bare.network.weights() == real.snapshot()[WEIGHTS]
