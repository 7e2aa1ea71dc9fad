"""The examples of a user's own code, run from a folder outside the checkout."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams.progress import silent
from support.runs import ROOT, audits

MODULES = ("own_model", "own_objective", "own_attack", "own_river_pipeline")
RIVER = ("learner.model=river:own_river_pipeline:pipeline", "learner.objective=")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    for file in ("own_code.toml", *(f"{name}.py" for name in MODULES)):
        shutil.copy(ROOT / "examples" / file, tmp_path)
    monkeypatch.chdir(tmp_path)


def run(out, *overrides, jobs=None):
    config = resolve_config(Path("own_code.toml"), Path(out), ["monitor.port=0", *overrides])
    folder = open_run(config, replays=True)
    for job in jobs or jobs_of(config):
        do_job(job, config, folder, silent, supervised=True)
    return folder.path


def test_an_own_architecture_objective_and_attack_are_used(tmp_path):
    out = run("own")
    assert {Path(sys.modules[name].__file__).parent for name in MODULES[:3]} == {tmp_path}
    store = LEARNER.store(out)
    weights = safetensors.numpy.load(store.read(store.manifest(1), "model.safetensors"))
    assert weights["1.weight"].shape == (128, 64)
    plain = LEARNER.store(run("plain", "learner.objective=erm", jobs=["replay", "learner"]))
    assert store.manifest(6).losses["model"] > plain.manifest(6).losses["model"]
    own, loss = (
        audits(out)[-1].one("mia_auc", attack=name, cohort="all").value
        for name in ("own_attack:lead", "loss")
    )
    assert own != loss
    assert own == pytest.approx(loss, abs=0.05)


@pytest.mark.parametrize(
    "data", [["data.limit=250"], ["data.name=support.river_models:mixed", "window.size=450"]]
)
def test_an_own_river_pipeline_learns_images_and_tables(tmp_path, data):
    first = audits(run("river", *RIVER, *data))[1]
    assert Path(sys.modules["own_river_pipeline"].__file__).parent == tmp_path
    assert first.one("accuracy", cohort="recent", split="holdout").value > 0.75
    assert np.isfinite(first.one("mia_auc", attack="rmia_offline", cohort="all").value)
