import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import spearmanr

from privdrift.cli.config.loading import build_config
from privdrift.monitor.readings import Findings
from privdrift.studies.cells import Step
from privdrift.studies.folder import Plan, claim
from privdrift.studies.ood import STUDY
from privdrift.studies.ood.comparisons import in_paper
from privdrift.studies.ood.measures import MEASURES
from privdrift.studies.ood.published import ROWS, SOURCES
from privdrift.studies.page import write_report
from privdrift.studies.store import StepStore
from privdrift.studies.study import lay_out
from support.reports import words
from support.studies import rows

LEARNERS = ("erm", "irm", "csd", "perfect_match")
FIGURES = np.random.default_rng(3).uniform(0.5, 1, (len(LEARNERS), 3, 3))
"""By learner and seed: OOD accuracy, the attack's accuracy and mean rank."""


def store(path, results):
    cells = lay_out(STUDY, "cpu", (), (), build_config)[0]
    with claim(path, Plan("ood", "cpu", cells, 1, {})):
        for (name, seed), (accuracy, attack, rank) in results.items():
            findings = Findings("1")
            findings.add("accuracy", {"cohort": "all", "split": "ood"}, accuracy)
            findings.add("protocol_accuracy", {"protocol": "ood", "cohort": "all"}, attack)
            findings.add("mean_rank", {"pairs": "augmented" if "xray" in name else "targets"}, rank)
            (cell,) = (cell for cell in cells if cell.name == name)
            StepStore(path).commit(Step(cell, seed, 1), findings, None)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Part of the cpu preset, in which one learner lacks its third seed."""
    path = tmp_path_factory.mktemp("ood")
    results = {
        (f"mnist/5-sources/{name}", seed + 1): FIGURES[number, seed]
        for number, name in enumerate(LEARNERS)
        for seed in range(2 if name == "csd" else 3)
    }
    results |= {
        (f"xray/target-C/{n}", 1): (0.7, 0.5 + i / 10, 9) for i, n in enumerate(LEARNERS[:3])
    }
    results["dp/fashion/perfect_match/epsilon-2", 1] = 0.4, 0.6, 1
    results["coloured/erm", 2] = 0.9, 0.6, 1
    store(path, results)
    code = (
        "import sys; from privdrift.cli.commands.study import app; "
        "app(['report', sys.argv[1]], standalone_mode=False); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
    return path


@pytest.mark.slow
def test_a_mean_has_its_deviation_and_stands_beside_each_published_value(out):
    wanted = {"setting": "mnist/5-sources", "objective": "erm", "measure": "ood_accuracy"}
    found, values = rows(out / "means.csv", **wanted), 100 * FIGURES[0, :, 0]
    assert [(float(row["published"]), row["caveat"]) for row in found] == [
        (93.0, "unverified"),
        (92.0, ""),
    ]
    assert float(found[0]["mean"]) == pytest.approx(values.mean())
    assert float(found[0]["deviation"]) == pytest.approx(values.std(ddof=1))
    shown = f"{values.mean():.1f} ± {values.std(ddof=1):.1f}"
    text = words((out / "report.html").read_text(), "accuracy")
    assert f"MNIST, 5 sources 2 to 3 {shown}" in text
    assert "↳ MDG Table 13 93.0 (unverified) 92.8 (unverified) 94.5 (unverified) 96.0" in text
    assert f"| MNIST, 5 sources | 2 to 3 | {shown} |" in (out / "summary.md").read_text()


@pytest.mark.parametrize(("predictor", "place"), [("ood_accuracy", 0), ("mean_rank", 2)])
def test_the_rank_correlation_is_scipys_on_the_seeds_that_all_learners_have(out, predictor, place):
    (row,) = rows(out / "ordering.csv", setting="mnist/5-sources", predictor=predictor)
    x, y = FIGURES[:, :2, place], FIGURES[:, :2, 1]
    each = sorted(spearmanr(x[:, seed], y[:, seed])[0] for seed in range(2))
    expected = [4, 2, spearmanr(x.mean(axis=1), y.mean(axis=1))[0], *each]
    found = [float(row[key]) for key in ("learners", "seeds", "rho", "lowest", "highest")]
    assert found == pytest.approx(expected)


def test_an_ordering_that_is_undefined_has_a_reason_and_no_value(out):
    for setting, reason in {"xray/target-C": "all tie", "coloured": "fewer than 3"}.items():
        (row,) = rows(out / "ordering.csv", setting=setting, predictor="ood_accuracy")
        assert (row["rho"], reason in row["reason"]) == ("", True)


def test_the_xrays_are_called_a_stand_in_and_dp_is_by_epsilon(out):
    page = (out / "report.html").read_text()
    text = words(page, "accuracy")
    assert "X-ray stand-in, target C 1 70.0 70.0 70.0 – ↳ Re Table 6, real ChestXray 59.4" in text
    assert "stand-in for ChestXray" in (out / "summary.md").read_text()
    assert "Fashion, Perfect-Match 1 40.0 ↳ OOD Figure 2 50.9" in words(page, "dp")
    assert "Fashion" not in text


def test_a_partial_report_says_what_is_missing_and_needs_no_other_file(out):
    page = (out / "report.html").read_text()
    assert "16 of 199 cells are complete" in words(page, "state")
    assert "No cell that has this is finished" in words(page, "slab")
    charts = list((out / "charts").iterdir())
    assert page.count('src="data:image/png') == page.count("src=") == len(charts) == 4
    assert max(chart.stat().st_size for chart in charts) < 100_000


def test_a_study_without_results_has_a_report(tmp_path):
    store(tmp_path, {})
    write_report(tmp_path)
    assert "0 of 199" in (tmp_path / "summary.md").read_text()


def test_every_published_value_belongs_to_a_cell_a_measure_and_a_source():
    names = {in_paper(draft.name) for draft in STUDY.presets["cpu"]()}
    for row in ROWS:
        group = {"slab/1": "slab", "xray": "xray/target-nih"}.get(row.setting, row.setting)
        prefix = "epsilon-" if group.startswith("dp/") else ""
        assert {f"{group}/{prefix}{column}" for column in row.values} <= names
        assert set(row.unverified) <= row.values.keys()
    assert {row.measure for row in ROWS} <= {measure.name for measure in MEASURES}
    assert {row.source for row in ROWS} == SOURCES.keys()
