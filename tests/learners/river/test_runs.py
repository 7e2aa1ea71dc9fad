import hashlib
import os
import pickle
import subprocess
import sys

import pytest

from privdrift.learners.snapshots.manifest import Manifest
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.streams import RunError
from support.runs import ROOT, audits, numbers, run_jobs

MIXED = ("data.name=support.river_models:mixed", "window.size=300", "learner.epochs=1")
TRAINING = ("replay", "learner", "references")


@pytest.mark.parametrize("attack", ["loss", "rmia_offline"])
def test_nearest_neighbours_leak_and_logistic_regression_does_not(noisy_runs, attack):
    leaky, safe = (last.one("mia_auc", attack=attack, cohort="all") for last in noisy_runs)
    assert leaky.low > 0.7
    assert safe.low < 0.5 < safe.high


def test_only_nearest_neighbours_raise_an_alert(noisy_runs):
    leaky, safe = ({alert.kind for alert in last.alerts} for last in noisy_runs)
    assert "mia_budget" in leaky
    assert not safe


@pytest.fixture(scope="module")
def noisy_runs(tmp_path_factory):
    outs = {name: tmp_path_factory.mktemp(name) for name in ("river.knn", "river.logistic")}
    for name, out in outs.items():
        run_jobs(
            out, "data.name=support.river_models:noisy", f"learner.model={name}", "learner.epochs=1"
        )
    return [audits(out)[-1] for out in outs.values()]


RESUME = """
import sys
from pathlib import Path
from support.runs import run_jobs
for out in sys.argv[1:]:
    run_jobs(Path(out), *{overrides}, "learner.model=" + Path(out).name)
assert "river" in sys.modules and "torch" not in sys.modules
"""


@pytest.mark.slow
def test_a_run_resumed_in_another_process_is_unchanged_and_never_imports_torch(tmp_path):
    def crash(done, total, text=""):
        raise RunError("crash")

    names = ["river.softmax", "river.adaptive_forest"]
    for name in names:
        overrides = (*MIXED, f"learner.model={name}")
        run_jobs(tmp_path / "calm" / name, *overrides)
        run_jobs(tmp_path / name, *overrides, jobs=["replay"])
        with pytest.raises(RunError, match="crash"):
            run_jobs(tmp_path / name, *overrides, jobs=["learner"], progress=crash)
        assert LEARNER.store(tmp_path / name).numbers() == [1]
    command = [sys.executable, "-c", RESUME.format(overrides=MIXED)]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "PYTHONHASHSEED": "random"}
    subprocess.run([*command, *(tmp_path / n for n in names)], env=environment, check=True)
    for name in names:
        assert len(audits(tmp_path / name)) == 3
        assert numbers(tmp_path / name) == numbers(tmp_path / "calm" / name)


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def swap(file, content):
    """Replace a snapshot's file, and mend its checksum."""
    file.write_bytes(content)
    manifest = Manifest.parse(file.with_name("manifest.json").read_bytes(), "")
    manifest.checksums[file.name] = hashlib.sha256(content).hexdigest()
    file.with_name("manifest.json").write_bytes(manifest.dump())


@pytest.mark.parametrize(
    ("model_set", "name", "job"),
    [(LEARNER, "model", "learner"), (LEARNER, "model", "monitor")]
    + [(REFERENCES, "offline-1", job) for job in ("references", "monitor")],
)
def test_an_altered_or_foreign_snapshot_is_refused_by_name_and_not_unpickled(
    tmp_path, model_set, name, job
):
    overrides = (*MIXED, "window.size=900", "learner.model=river.logistic")
    for out in ("own", "other"):
        run_jobs(tmp_path / out, *overrides, jobs=TRAINING)
    own, other = (
        model_set.store(tmp_path / o).manifest_file(1).parent / f"{name}.pickle"
        for o in ("own", "other")
    )
    signed, trap = own.read_bytes(), pickle.dumps(Trap(tmp_path / "sprung"))
    for content in (signed[:33] + trap, trap, other.read_bytes(), signed[:-1], b""):
        swap(own, content)
        with pytest.raises(RunError, match=rf"00000001/{name}\.pickle was not loaded.*another run"):
            run_jobs(tmp_path / "own", *overrides, jobs=[job])
    assert not (tmp_path / "sprung").exists()
    swap(own, signed)
    run_jobs(tmp_path / "own", *overrides, jobs=[job])
