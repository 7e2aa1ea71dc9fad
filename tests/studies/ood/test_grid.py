from collections import Counter

import pytest

from privdrift.cli.config.loading import build_config
from privdrift.learners.objectives.refusals import check_objective
from privdrift.learners.private.refusals import check_private
from privdrift.streams import InputError
from privdrift.studies.ood import STUDY
from privdrift.studies.ood.departures import departures
from privdrift.studies.schedule import missing_steps
from privdrift.studies.store import StepStore
from privdrift.studies.study import lay_out
from support.runs import sets
from support.studies import run


def cells_of(preset, *overrides, data=()):
    cells = lay_out(STUDY, preset, overrides, (), build_config, data)[1]
    return {cell.name: cell for cell in cells}


@pytest.fixture(scope="module")
def paper():
    return cells_of("paper")


@pytest.fixture(scope="module")
def cpu():
    return cells_of("cpu")


@pytest.mark.parametrize(
    ("group", "model", "domains", "epochs", "rate", "rows", "weights", "irm", "phase_1"),
    [
        ("slab", "slab", 2, 100, 0.1, 128, (1, 1), (10, 2), (100, 512, 0.1)),
        ("mnist/5-sources", "resnet18", 5, 25, 0.01, 16, (0.1, 0.1), (1, 5), (50, 64, 0.01)),
        ("fashion/3-sources", "resnet18", 3, 25, 0.01, 16, (0.1, 0.1), (0.05, 0), (50, 64, 0.01)),
        ("coloured", "resnet18", 5, 25, 0.01, 16, (10, 0.1), (1, 5), (50, 64, 0.01)),
        ("xray/target-nih", "densenet121", 2, 40, 0.001, 16, (10, 50), (10, 5), (50, 32, 0.01)),
    ],
)
def test_the_paper_preset_has_the_papers_settings(
    paper, group, model, domains, epochs, rate, rows, weights, irm, phase_1
):
    own = {n.rpartition("/")[2]: c.setup for n, c in paper.items() if n.startswith(group)}
    for name, setup in own.items():
        learner = setup.learner
        assert (learner.model, learner.epochs, learner.learning_rate) == (model, epochs, rate)
        assert (learner.optimiser, learner.weight_decay) == ("nesterov", 0.0005)
        assert learner.batch_size == (rows if name == "csd" else rows * domains)
        assert learner.augment_once == group.startswith("xray")
        assert (setup.probes.representation == "features") == (name == "csd")
        assert not setup.held_out
    learned = own["matchdg"].objective
    assert (own["random_match"].objective.weight, learned.weight) == weights
    assert (own["irm"].objective.weight, own["irm"].objective.warmup - 1) == irm
    match_rows = learned.match_batch_size / domains
    assert (learned.match_epochs, match_rows, learned.match_learning_rate) == phase_1


def test_every_cell_is_one_that_the_learners_take(paper, cpu):
    for cell in (*paper.values(), *cpu.values(), *cells_of("smoke").values()):
        check_objective(cell.setup.recipe(1))
        check_private(cell.setup.recipe(1))
    assert len({cell.setup.model_dump_json() for cell in cpu.values()}) == len(cpu)


def test_dp_is_by_base_image_and_has_group_norm_at_every_epsilon(cpu):
    private = [cell.setup for name, cell in cpu.items() if name.startswith("dp/")]
    assert [setup.dp.epsilon for setup in private] == [1, 2, 5, 10, None] * 4
    assert all(setup.recipe(1).group_norm for setup in private)
    settings = {(s.dp.rate, s.dp.delta, s.dp.clip, s.dp.seed) for s in private if s.dp.enabled}
    assert settings == {(0.08, 0.0005, 5, None)}


def test_cells_have_their_own_seeds_and_every_first_comes_first(cpu, tmp_path):
    steps = missing_steps(StepStore(tmp_path), list(cpu.values()), None)
    assert [step.seed for step in steps] == sorted(step.seed for step in steps)
    counts = Counter(step.cell.name for step in steps)
    assert counts.keys() == cpu.keys()
    some = "slab/oracle", "fashion/5-sources/hybrid", "coloured/erm", "mnist/2-sources/csd"
    assert [counts[name] for name in some] == [10, 3, 3, 1]
    assert len(missing_steps(StepStore(tmp_path), list(cpu.values()), 2)) == 2 * len(cpu)


def test_a_path_or_a_key_reaches_only_the_cells_that_it_is_for(tmp_path):
    data = f"mnist={tmp_path / 'a=b'}", f"xray={tmp_path / 'x'}"
    cells = cells_of("cpu", "learner.model=cnn", "objective.match_epochs=7", data=data)
    paths = {(cell.labels["data"], cell.setup.data.path) for cell in cells.values()}
    assert paths == {
        *(("slab", None), ("fashion", None), ("xray", tmp_path / "x")),
        *(("mnist", tmp_path / "a=b"), ("coloured", tmp_path / "a=b")),
    }
    for cell in cells.values():
        assert cell.setup.learner.model == ("slab" if cell.labels["data"] == "slab" else "cnn")
        learns_partners = cell.labels["objective"] in ("matchdg", "hybrid")
        assert cell.setup.objective.match_epochs == (7 if learns_partners else None)


def test_the_departures_are_what_differs_from_the_papers_settings(paper, cpu):
    def of(cells):
        return {tuple(row.values()) for row in departures(list(cells.values())) if row["Data"]}

    assert of(paper) == set()
    assert of({name: cell for name, cell in cpu.items() if name.startswith("slab")}) == set()
    assert {
        ("learner.epochs", "8", "25", "MNIST, Fashion, Coloured MNIST"),
        ("learner.model", "small_cnn", "densenet121", "X-ray stand-in"),
    } <= of(cpu)
    changed = of(cells_of("paper", "learner.weights=/home/me/start.safetensors"))
    assert [row[:3] for row in changed] == [("learner.weights", "start.safetensors", "the default")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "folder"], "NAME=PATH.*mnist, fashion, xray"),
        (["--data", "cifar=folder"], "NAME=PATH"),
        (["--only", "xray"], "not downloaded.*--data xray=PATH"),
        (["--only", "coloured", "--data", "mnist=nowhere"], "no such folder.*--data mnist=PATH"),
        (sets("data.path=folder"), "--data NAME=PATH"),
        (sets("learner.objective=irm"), "the cells differ in it"),
        (sets("holdout.share=0.1"), "trains on every record"),
        (sets("federation.clients=2"), "no cell of this preset uses it"),
        (sets("probes.every=2"), "takes attacker_steps, representation"),
    ],
)
def test_bad_arguments_are_refused_before_a_folder_is_made(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run("ood", "--out", tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()
