import json
import os
import signal
import subprocess
import sys
import time
import zlib

import pytest

from privdrift.streams import InputError, RunError
from support.reports import words
from support.runs import ROOT, finish, sets
from support.studies import CELLS, register_toy, rows, run

STEPS = ["1a", "1ab", "1abc", "1abd", "1x", "1xy"]


class Toy:
    def __init__(self, notes):
        self.notes, self.out = notes, notes / "study"

    def __call__(self, *arguments, workers=0):
        """The steps that this command began."""
        (self.notes / "begun").write_text("")
        run("toy", "--out", self.out, "--workers", workers, *arguments)
        return list(self.begun())

    def begun(self):
        lines = [line.split() for line in (self.notes / "begun").read_text().splitlines()]
        assert len(dict(lines)) == len(lines), "a step was trained twice"
        return {step: int(process) for step, process in lines}

    def values(self):
        found = rows(self.out / "results.csv")
        return {(r["cell"], int(r["seed"]), int(r["step"])): float(r["value"]) for r in found}

    def checkpoints(self):
        return sorted(file.name for file in (self.out / "checkpoints").iterdir())


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_NOTES", str(tmp_path))
    # The test's own process must keep its threads.
    monkeypatch.setattr("privdrift.cli.processes.study.use_threads", lambda count: None)
    undo = register_toy()
    yield Toy(tmp_path)
    undo()


def expected(cells=CELLS, seeds=(1,)):
    return {
        (f"toy/{cell}", seed, number): zlib.crc32(
            " ".join([str(seed), *(cell[: n + 1] for n in range(number))]).encode()
        )
        for cell in cells
        for seed in seeds
        for number in range(1, len(cell) + 1)
    }


def test_a_shared_step_is_trained_once_and_counts_for_each_cell(toy):
    assert toy() == STEPS
    assert toy.values() == expected()
    assert toy.checkpoints() == []
    assert toy() == []


def test_later_cells_and_seeds_add_to_the_folder(toy):
    assert toy("--only", "ABC") == ["1a", "1ab", "1abc"]
    assert toy.checkpoints() == ["seed-1.ab.safetensors"]
    missing = words((toy.out / "report.html").read_text(), "missing")
    assert "first steps: toy/abd" in missing
    assert "Not run: toy/xy" in missing
    assert toy("--only", "ab*", "--seeds", 2) == ["1abd", "2a", "2ab", "2abc", "2abd"]
    assert toy("--only", "toy/xy") == ["1x", "1xy"]
    assert toy.values() == expected(("abc", "abd"), (1, 2)) | expected(["xy"])


def test_a_damaged_checkpoint_is_named_and_trained_again_once_deleted(toy):
    toy("--only", "abc")
    checkpoint = toy.out / "checkpoints" / "seed-1.ab.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b"1 a ab", b"1 a xx"))
    with pytest.raises(RunError, match=r"seed-1\.ab\.safetensors is damaged.*Delete it"):
        toy()
    checkpoint.unlink()
    assert toy() == ["1a", "1ab", "1abd"]
    assert toy.values() == expected()


@pytest.mark.slow
def test_a_step_that_fails_or_whose_worker_dies_costs_only_its_own_cells(toy):
    (toy.notes / "abc").write_text("raise")
    (toy.notes / "x").write_text("die")
    with pytest.raises(RunError, match="Other faults: 1"):
        toy(workers=2)
    assert sorted(toy.begun()) == STEPS[:-1]
    assert os.getpid() not in toy.begun().values()
    assert toy.values() == expected(["abd"]) | {
        key: value for key, value in expected(["abc"]).items() if key[2] < 3
    }
    page = (toy.out / "report.html").read_text()
    assert "<b>planted" not in page
    assert "Failed (ValueError: <b>planted</b>): toy/abc" in words(page, "missing")
    assert "was ended by signal 9" in words(page, "missing")

    for name in ("abc", "x"):
        (toy.notes / name).unlink()
    assert toy() == ["1abc", "1x", "1xy"]
    assert toy.values() == expected()
    assert not list(toy.out.glob("steps/*.failed.txt"))


def test_ctrl_c_stops_the_workers_and_the_same_command_resumes(toy):
    (toy.notes / "abd").write_text("hang")
    (toy.notes / "begun").write_text("")
    code = "import support.studies as s; s.register_toy(); s.command.app()"
    process = subprocess.Popen(
        [sys.executable, "-c", code, "toy", "--out", toy.out, "--workers", "1"],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        deadline = time.monotonic() + 200
        while "1abd" not in toy.begun():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        worker = toy.begun()["1abd"]
        with pytest.raises(InputError, match="another command is running the study"):
            toy("--only", "xy")
        run("report", toy.out)
        assert expected(["abc"]).items() <= toy.values().items()
    finally:
        os.killpg(process.pid, signal.SIGINT)
        done = finish(process)
    assert (done.returncode, "Run the same command again" in done.stderr) == (130, True)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
    (toy.notes / "abd").unlink()
    assert toy() == ["1abd", "1x", "1xy"]
    assert toy.values() == expected()


def test_other_settings_are_refused_once_there_are_results(toy):
    (toy.notes / "a").write_text("raise")
    with pytest.raises(RunError):
        toy("--only", "abc", *sets("learner.epochs=9"))
    (toy.notes / "a").unlink()
    toy("--only", "abc", *sets("learner.epochs=2"))
    for change, message in {
        "learner.epochs=3": "learner.epochs was 2, not 3",
        "holdout.share=0.1": "holdout.share was 0.0, not 0.1",
        "dp.clip=2": "dp.clip was 1.0, not 2.0",
    }.items():
        with pytest.raises(InputError, match=message):
            toy("--only", "xy", *sets("learner.epochs=2", change))
    assert toy("--only", "xy", *sets("learner.epochs=2", "learner.threads=3")) == ["1x", "1xy"]


def test_data_may_move_but_not_change(toy, monkeypatch):
    monkeypatch.chdir(toy.notes)
    for name, content in (("[first]", b"123"), ("mövéd 'copy'", b"123"), ("other", b"124")):
        (toy.notes / name).write_bytes(content)
    toy("--only", "abc", "--data", "[first]")
    with pytest.raises(InputError, match="the data had other records"):
        toy("--data", "other")
    assert toy("--data", "mövéd 'copy'") == ["1abd", "1x", "1xy"]


def test_a_dry_run_estimates_what_is_left_and_writes_nothing(toy, capsys):
    assert toy("--dry-run", workers=1) == []
    assert not toy.out.exists()
    said = capsys.readouterr().out
    assert all(part in said for part in ("train: 6", "Processor time: about 2.0 h", "about 60 min"))
    toy("--only", "xy")
    toy("--dry-run", workers=8)
    # Two workers can help, but the three steps of one cell follow each other.
    assert "about 30 min (workers: 2," in capsys.readouterr().out


def test_a_label_stays_text_in_a_spreadsheet(toy):
    toy("--only", "xy")
    assert {row["label"] for row in rows(toy.out / "results.csv")} == {"'=xy"}


def test_a_folder_of_something_else_or_of_a_newer_release_is_refused(toy):
    (toy.notes / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="is not a study's folder"):
        run("toy", "--out", toy.notes)
    with pytest.raises(InputError, match="is not a study's folder"):
        run("report", toy.notes)
    toy()
    for file in (toy.out / "steps" / "seed-1.a.json", toy.out / "study.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
        with pytest.raises(InputError, match=f"{file.name} has format version 2"):
            run("report", toy.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset", "papr"], "Did you mean 'paper'"),
        (["--only", "central/ABDC"], "matches no cell.*ABCD, BCDA"),
        (sets("learner.epoch=2"), "Did you mean 'epochs'"),
        (sets("learner.epochs=0"), "^config key learner.epochs"),
        (sets("epochs"), "--set takes KEY=VALUE"),
        (sets("seed=2"), "choose seeds with --seeds"),
        (sets("monitor.every=2"), "a study takes keys of the sections"),
        (sets("federation.clients=3"), "the cells differ in it"),
        (sets("dp.disjoint=false"), r"of \[dp\], the CIFAR-20 study takes"),
        (sets("probes.every=2"), "runs none of those probes"),
        (sets("learner.model=river.knn"), "river"),
        (["--data", "no/such/folder"], "cannot read CIFAR-100"),
    ],
)
def test_bad_arguments_are_refused_before_a_folder_is_made(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run("cifar20", "--out", tmp_path / "out", "--data", tmp_path / "none", *arguments)
    assert not (tmp_path / "out").exists()
