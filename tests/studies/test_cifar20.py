import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load
from scipy.stats import binomtest, pearsonr

from privdrift.cli.config.loading import build_config
from privdrift.learners.factory import build_learner, build_model
from privdrift.learners.objectives.nonmembers import set_aside
from privdrift.monitor.readings import Findings, Reading
from privdrift.streams import Batch, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.seeds import derive_key
from privdrift.studies.cells import Step
from privdrift.studies.cifar20 import STUDY, charts, phase
from privdrift.studies.cifar20.measures import measure_phase
from privdrift.studies.cifar20.series import pearson
from privdrift.studies.records import Records, read_records
from privdrift.studies.results import read_results, summary
from privdrift.studies.study import lay_out
from privdrift.studies.timing import Seconds
from support.cifar import write_binary
from support.reports import words
from support.runs import audits, run_jobs, sets
from support.studies import rows, run

QUICK = ("learner.model=mlp", "learner.device=cpu", "learner.threads=1", "data.limit=150")
LABELS = ("cohort", "split", "protocol", "role", "attack", "fpr")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_binary(tmp_path_factory.mktemp("cifar"))


@pytest.fixture(scope="module")
def smoke(tmp_path_factory, data):
    out = tmp_path_factory.mktemp("smoke")
    run("cifar20", "--preset", "smoke", "--out", out, "--data", data, "--workers", 0, *sets(*QUICK))
    return out


def values(out, cell, metric, **labels):
    return [
        float(r["value"]) for r in rows(out / "results.csv", cell=cell, metric=metric, **labels)
    ]


def cells_of(preset, *overrides, only=()):
    return lay_out(STUDY, preset, overrides, only, build_config)[1]


@pytest.mark.parametrize("preset", ["paper", "cpu"])
def test_the_grid_is_eight_orders_by_four_trainings_and_twelve_defences(preset):
    cells = cells_of(preset)
    orders = [cell for cell in cells if "defence" not in cell.labels]
    rotations = [(each * 2)[start : start + 4] for each in ("ABCD", "DCBA") for start in range(4)]
    found = [(cell.setup.federation.clients, cell.labels["order"]) for cell in orders]
    assert found == list(product((None, 2, 5, 10), rotations))
    assert len({step for cell in orders for step in cell.steps}) == 4 * (4 + 8 * 3)
    assert [cell.setup.dp.epsilon for cell in cells if cell.setup.dp.enabled] == [1, 2, 5, 10]
    assert len({cell.setup.model_dump_json() for cell in cells[32:]}) == len(cells[32:]) == 12
    assert {cell.setup.held_out for cell in cells} == {preset == "cpu"}
    # Cells may share a step only if they would train it alike.
    shared = {(step, cell.setup.model_dump_json()) for cell in cells for step in cell.steps}
    assert set(Counter(step for step, _ in shared).values()) == {1}


@pytest.mark.slow
def test_an_order_that_shares_a_phase_reads_as_a_whole_run_does(smoke, data, tmp_path):
    config = "data.name=cifar20", f"data.path={data}", "data.order=ADCB", "holdout.share=0.25"
    quiet = "references.offline=0", "monitor.every=2", "monitor.slices=0", "monitor.attacks=trained"
    run_jobs(tmp_path, *config, *QUICK, *quiet)
    phases, compared = audits(tmp_path), Counter()
    assert len(phases) == 4
    for row in rows(smoke / "results.csv", cell="central/ADCB"):
        if row["metric"] in ("accuracy", "protocol_auc", "mia_auc", "mia_tpr", "audit_records"):
            labels = {name: row[name] for name in LABELS if row[name]}
            # A run fits one attacker to all its small cohorts, and the study has only the newest.
            if labels.get("attack", "loss") != "loss" and row["step"] != "1":
                continue
            reading = phases[int(row["step"]) - 1].one(row["metric"], **labels)
            assert float(row["value"]) == pytest.approx(reading.value, abs=1e-9), row
            compared[row["metric"]] += 1
    assert len(compared) == 5


def test_clients_that_share_a_phase_end_as_an_unbroken_learner_does(smoke, data):
    (cell,) = cells_of("smoke", f"data.path={data}", *QUICK, only=["clients-2/ADCB"])
    step, recipe = Step(cell, 1, 4), cell.setup.recipe(150)
    records = read_records(cell.setup.data, step.key)
    learner = build_learner(recipe, records.schema, derive_key(step.key, "learner", "model"), b"")
    trained = records.training[~step.holdout.roles(records.training).holdout]
    for number, name in enumerate("ADCB", 1):
        list(learner.learn(trained[trained.cohort == name], number, 1))
    model, findings = build_model(recipe, records.schema, "cpu", b""), Findings("4")
    model.load(learner.snapshot()["safetensors"])
    measure_phase(findings, model, records, step.holdout, "ADCB")
    found = rows(smoke / "results.csv", cell=cell.name, step="4")
    assert [float(row["value"]) for row in found] == [each.value for each in findings.readings]
    assert values(smoke, cell.name, "mia_auc") != values(smoke, "central/ADCB", "mia_auc")


def test_pearsons_r_is_scipys(smoke):
    found = rows(smoke / "pearson.csv")
    assert len(found) == 4 * 2 * 3
    for row in found:
        cell, cohort, others = row["cell"], row["cohort"], row["nonmembers"]
        trained = values(smoke, cell, "accuracy", split="member", cohort=cohort)
        if others == "holdout":
            aucs = values(smoke, cell, "mia_auc", attack="loss", cohort=cohort)
        else:
            aucs = values(smoke, cell, "protocol_auc", protocol=others, cohort=cohort)
        assert float(row["r"]) == pytest.approx(pearsonr(trained, aucs).statistic)


def readings(*numbers):
    return [None if n is None else Reading("1", "", "accuracy", {}, n, 0, 1) for n in numbers]


def test_what_is_undefined_has_a_reason_and_no_value():
    rising = readings(0.1, 0.2, 0.3)
    # The mean of three tenths is not a tenth in floating point, so their variance is not 0.
    assert pearson(readings(0.1, 0.1, 0.1), rising) == (None, "training accuracy is constant")
    assert pearson(rising, readings(0.5, None, 0.6))[1] == "the AUC was not measured in every phase"
    assert summary(readings(0.5, None)) is None
    assert vars(summary(rising)) == pytest.approx({"value": 0.2, "low": 0.1, "high": 0.3})


def test_epsilon_is_spent_once_for_the_whole_stream(smoke):
    spent = values(smoke, "defence/epsilon-10", "epsilon_spent")
    assert spent == pytest.approx([10] * 4, abs=0.05)
    assert max(spent) <= 10
    assert values(smoke, "defence/dropout", "epsilon_spent") == []
    plain = values(smoke, "central/ABCD", "mia_auc")
    assert values(smoke, "defence/none", "mia_auc") == plain
    assert values(smoke, "defence/dropout", "mia_auc") != plain


class KnowsPartitionA:
    """Right on all of A, trained on or not, and wrong elsewhere. It leaks nothing."""

    def __init__(self):
        self.scored = 0

    def scores(self, x):
        self.scored += len(x)
        return np.where(x[:, :1] == 0, [[1.0, 0.0]], [[0.0, 1.0]])


def partitions(size, split=None):
    number = np.repeat(np.arange(4), size)
    ids = np.arange(4 * size)
    splits = None if split is None else np.full(4 * size, split)
    cohort = np.array(list("ABCD"))[number]
    return Batch(np.stack([number, ids], 1), 0 * ids, id=ids, cohort=cohort, split=splits)


def test_a_model_that_only_knows_its_partition_shows_shift_and_no_leakage():
    records = Records(Schema(("a", "b"), (2,)), partitions(5000), partitions(1500, "test"))
    model, findings = KnowsPartitionA(), Findings("1")
    measure_phase(findings, model, records, Holdout(b"key", HoldoutSettings(share=0.5)), "A")
    # It beats three quarters of the uniform test, and ties with the rest.
    for metric in ("protocol_auc", "protocol_shift_auc"):
        assert findings.one(metric, protocol="uniform", cohort="all").value == 0.75 + 0.25 / 2
        assert findings.one(metric, protocol="additive", cohort="all").value == 0.5
    assert findings.one("mia_auc", attack="loss", cohort="recent").value == 0.5
    right = findings.one("accuracy", split="uniform")
    wilson = binomtest(1000, 4000).proportion_ci(method="wilson")
    assert (right.value, right.low, right.high) == pytest.approx((0.25, *wilson))
    assert model.scored == 4000 + 4000 + 4 * 4000  # the pool, the tests and the copies


def test_a_model_that_only_knows_its_members_shows_leakage_and_no_shift():
    holdout, training = Holdout(b"key", HoldoutSettings(share=0.3)), partitions(300)
    known = training.x[holdout.roles(training).member, 1]
    tests = partitions(100, "test")
    tests.x[:, 1] += len(training)
    model, findings = KnowsPartitionA(), Findings("2")
    model.scores = lambda x: np.where(np.isin(x[:, 1:], known), [[1.0, 0.0]], [[0.0, 1.0]])
    measure_phase(
        findings, model, Records(Schema(("a", "b"), (2,)), training, tests), holdout, "CA"
    )
    assert {reading.value for reading in findings.select("mia_auc", attack="loss")} == {1}
    assert {reading.value for reading in findings.select("protocol_auc")} == {1}
    assert {reading.value for reading in findings.select("protocol_shift_auc")} == {0.5}


def test_the_learned_attack_finds_a_leak_that_only_perturbed_copies_show():
    holdout, ids = Holdout(b"key", HoldoutSettings(share=0.5)), np.arange(1200)
    x = np.random.default_rng(0).integers(256, size=(len(ids), 4, 4, 3), dtype=np.uint8)
    training = Batch(x, 0 * ids, id=ids, cohort=np.full(len(ids), "A"))
    mirrored = {image[:, ::-1].tobytes() for image in x[holdout.roles(training).member]}
    model, findings = KnowsPartitionA(), Findings("1")
    model.scores = lambda x: np.array([[1.0 + (each.tobytes() in mirrored), 0] for each in x])
    records = Records(
        Schema(("a", "b"), (4, 4, 3)), training, replace(training, split=["test"] * 1200)
    )
    measure_phase(findings, model, records, holdout, "A")
    assert findings.one("mia_auc", attack="loss", cohort="A").value == 0.5
    assert findings.one("mia_auc", attack="learned", cohort="A").value > 0.99
    assert findings.one("mia_tpr", attack="learned", cohort="recent", fpr="0.01").value > 0.9
    assert findings.select("mia_auc", attack="learned", cohort="all") == []


def test_without_holdouts_the_adversarys_non_members_are_not_taken_for_members(data, monkeypatch):
    changes = f"data.path={data}", "learner.epochs=1", "learner.objective=erm", *QUICK
    (cell,) = cells_of("paper", *changes, only=["adversarial"])
    step, measured = Step(cell, 1, 1), []
    records = read_records(cell.setup.data, step.key)
    monkeypatch.setattr(phase, "measure_phase", lambda *given: measured.append(given[2].training))
    STUDY.train(step, records, None, lambda share: None)
    assert len(measured[0]) / len(records.training) == pytest.approx(0.8, abs=0.05)
    assert not set_aside(cell.setup.recipe(150), step.holdout, measured[0]).any()


def test_the_paper_preset_trains_on_every_record_and_has_no_holdout_readings(data):
    changes = f"data.path={data}", "learner.epochs=1", "learner.buffer=1000", *QUICK
    (cell,) = cells_of("paper", *changes, only=["central/BCDA"])
    step = Step(cell, 1, 1)
    records = read_records(cell.setup.data, step.key)
    findings, parts = STUDY.train(step, records, None, lambda share: None)
    # The replay buffer is large enough to keep all that was trained on.
    assert len(load(parts["buffer.safetensors"])["y"]) == 150
    assert {r.metric for r in findings.readings} == {
        "accuracy",
        "protocol_auc",
        "protocol_accuracy",
    }
    assert (findings.select("accuracy", split="holdout"), findings.gaps) == ([], [])
    assert cells_of("paper", "holdout.share=0.2", only=["central/BCDA"])[0].setup.held_out


def test_the_report_shows_every_part_and_needs_no_other_file(smoke):
    page = (smoke / "report.html").read_text()
    names = {"clients", "defences", "orders-central", "orders-clients-2", "pearson", "shift"}
    assert {file.stem for file in (smoke / "charts").iterdir()} == names
    assert page.count('<img src="data:image/png') == page.count("src=") == len(names)
    for file in (smoke / "charts").iterdir():
        assert file.stat().st_size < 100_000
        with Image.open(file) as image:
            assert len(image.getcolors()) > 20
    assert 'id="missing"' not in page
    assert "random weights, not ImageNet's" in words(page, "settings")
    assert "learner.model mlp" in words(page, "settings")
    for attack in ("loss", "learned", "trained"):
        leaks = values(smoke, "defence/epsilon-10", "mia_auc", attack=attack, cohort="recent")
        assert f"{np.mean(leaks):.3f} ± {np.std(leaks, ddof=1):.3f}" in words(page, "defences")
    assert "not measured" not in page


def charted(results, monkeypatch):
    """The defences' section, and the points of its chart."""
    drawn = []
    monkeypatch.setattr(charts, "trade_off", lambda points, *titles: drawn.append(points))
    (section,) = (each for each in STUDY.report(results).sections if each.name == "defences")
    return section, {name: point[0].value for name, point in drawn[0].items()}


@pytest.mark.parametrize("attack", ["loss", "learned", "trained"])
def test_the_chart_has_each_defence_at_its_strongest_attack(smoke, monkeypatch, attack):
    results = read_results(smoke)
    for step in (step for trial in results.trials for step in trial.steps):
        step.readings[:] = [
            replace(each, value=0.9 if each.labels.get("attack") == attack else 0.6)
            for each in step.readings
        ]
    assert charted(results, monkeypatch)[1]["Dropout"] == pytest.approx(0.9)


def test_phases_stored_with_the_loss_attack_alone_are_marked_and_not_mixed(smoke, monkeypatch):
    results = read_results(smoke)
    (old,) = (trial.steps[0] for trial in results.trials if trial.cell.name == "defence/none")
    for found in (old.readings, old.gaps):
        found[:] = [each for each in found if each.labels.get("attack", "loss") == "loss"]
    section, points = charted(results, monkeypatch)
    assert [row["Learned AUC"] == "not measured" for row in section.rows] == [True, False, False]
    assert "in a new folder" in section.text
    by_loss = values(smoke, "defence/dropout", "mia_auc", attack="loss", cohort="recent")
    assert points["Dropout"] == pytest.approx(np.mean(by_loss))


def test_a_partial_report_is_rebuilt_without_torch_and_says_what_is_missing(smoke, tmp_path):
    out = shutil.copytree(smoke, tmp_path / "copy")
    for file in (out / "steps").iterdir():
        if file.name not in ("seed-1.central.A.json", "seed-1.central.AB.json"):
            file.unlink()
    code = (
        "import sys; from privdrift.cli.commands.study import app; "
        "app(['report', sys.argv[1]], standalone_mode=False); print('torch' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", code, out], text=True)
    assert said.startswith("Complete: 0 of 7") and said.endswith("False\n")
    page = (out / "report.html").read_text()
    assert "Not run: clients-2/ABCD" in words(page, "missing")
    assert "No order is complete yet" in words(page, "pearson")
    assert page.count("<img") == 1
    assert [file.name for file in (out / "charts").iterdir()] == ["orders-central.png"]
    assert not (out / "pearson.csv").exists()


def test_a_dry_run_times_each_kind_of_learner(data, tmp_path, capsys):
    where = "--out", tmp_path / "out", "--data", data
    run("cifar20", "--preset", "smoke", *where, "--dry-run", *sets(*QUICK))
    said = capsys.readouterr().out
    assert "Steps to train: 22\nProcessor time: about" in said
    assert not (tmp_path / "out").exists()


def test_a_joint_cell_is_timed_with_all_four_partitions(data, monkeypatch):
    monkeypatch.setattr(phase, "epoch_time", lambda *given: Seconds(processor=given[-1]))
    monkeypatch.setattr(phase, "scoring_time", lambda *_: Seconds())
    cells = {cell.name: cell for cell in cells_of("claims", f"data.path={data}")}
    joint, central = (STUDY.estimate(cells[f"ample/{n}"]).processor for n in ("joint", "central"))
    assert joint == pytest.approx(4 * central, rel=0.01)


def test_the_real_data_is_learned_above_chance(real_data, tmp_path):
    options = "--only", "central/ABCD", "--workers", 0, *sets("learner.threads=1", "data.limit=400")
    run(
        "cifar20",
        "--preset",
        "smoke",
        "--out",
        tmp_path,
        "--data",
        real_data / "cifar100",
        *options,
    )
    right = rows(tmp_path / "results.csv", cell="central/ABCD", metric="accuracy", split="uniform")
    assert float(right[-1]["low"]) > 1 / 20


def test_a_joint_cell_learns_all_partitions_at_once_and_the_claims_are_reported(
    data, tmp_path, monkeypatch
):
    windows = []

    def watched(*arguments):
        learner = build_learner(*arguments)
        learn = learner.learn
        learner.learn = lambda own, *rest: windows.append(set(own.cohort)) or learn(own, *rest)
        return learner

    monkeypatch.setattr(phase, "build_learner", watched)
    where = "--out", tmp_path, "--data", data, "--workers", 0, "--only", "ample"
    run("cifar20", "--preset", "claims", *where, *sets(*QUICK[:3], "learner.epochs=1"))
    assert sorted(map(sorted, windows)) == [["A"], [*"ABCD"], ["B"], ["C"], ["D"]]
    (joint,) = values(tmp_path, "ample/joint", "accuracy", split="uniform")
    assert f"| ample/joint | 1 | {joint:.3f}" in (tmp_path / "summary.md").read_text()
    cells = cells_of("claims")
    assert len({step for cell in cells for step in cell.steps}) == 2 + 4 * (len(cells) - 2)
    assert {c.setup.learner.optimiser for c in cells if "sgd" in c.name} == {"sgd"}
