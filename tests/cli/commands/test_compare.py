import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from privdrift.cli.config.candidates import candidates_of
from privdrift.cli.main import app
from privdrift.cli.processes import supervisor
from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.streams import InputError, RunError
from privdrift.streams.progress import silent
from privdrift.streams.run.folder import RunFolder
from support.recipes import noisy
from support.runs import audits, sets

CONFIG = """
[data]
name = "file"
path = "table.csv"
label = "y"
id = "id"
[holdout]
share = 0.3
[learner]
epochs = 1
[log]
brokers = "127.0.0.1:1"
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    def in_turn(config, folder):
        assert config.log.brokers is None
        for job in jobs_of(config):
            do_job(job, config, folder, silent, supervised=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(supervisor, "supervise", in_turn)
    noisy(3000).to_csv("table.csv", index=False)
    Path("mine.toml").write_text(CONFIG)
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.slow
def test_candidates_share_their_coins_and_resume(command):
    words = "compare", "mine.toml", "--vary", "learner.learning_rate=1e-9,0.01,-1", "--json"
    found = json.loads(command(*words).stdout)
    idle, trained, broken = found["candidates"]
    assert (found["best"], broken["status"]) == ("learner.learning_rate=0.01", "failed")
    assert "learner.learning_rate" in broken["reason"]
    assert len({RunFolder.open(Path(each["folder"])).key for each in (idle, trained)}) == 1
    (last,) = audits(Path(trained["folder"]))
    accuracy = last.one("accuracy", cohort="all", split="holdout").value
    assert trained["accuracy"]["value"] == pytest.approx(accuracy)
    assert trained["auc"]["value"] == max(auc.value for auc in last.select("mia_auc"))
    change = trained["accuracy_difference"]
    assert change["low"] < change["value"] == pytest.approx(accuracy - idle["accuracy"]["value"])
    assert json.loads(command(*words).stdout) == found
    assert audits(Path(trained["folder"])) == [last]
    assert "learner.learning_rate=0.01" in Path("runs/mine-compared/report.html").read_text()
    assert not Path("runs/mine").exists()


@pytest.mark.slow
def test_a_run_folder_lends_its_config_and_stays_as_it_was(command):
    def files():
        return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}

    command("run", "mine.toml", "--out", "run", "--set", "log.brokers=", "--set", "monitor.port=0")
    before = files()
    result = command("compare", "run", "--vary", "learner.epochs=2", "--out", "compared")
    assert "learner.epochs=2  " in result.stdout
    assert files() == before
    with pytest.raises(InputError, match="not a comparison's folder"):
        command("compare", "run", "--vary", "learner.epochs=2", "--out", "run")


def test_it_fails_if_every_candidate_does(command):
    with pytest.raises(RunError, match="every candidate failed"):
        command("compare", "mine.toml", "--vary", "learner.epochs=0,none")


def test_a_topic_is_refused(command):
    words = sets("data.name=topic", "data.topic=loans", "data.path=")
    with pytest.raises(InputError, match="a topic moves on"):
        command("compare", "mine.toml", "--vary", "learner.epochs=1,2", *words)


def test_a_list_is_one_value():
    assert list(candidates_of(["learner.model=[1, 2], [3],[3]"])) == [
        "learner.model=[1, 2]",
        "learner.model=[3]",
    ]


@pytest.mark.parametrize(
    ("varied", "cause"),
    [
        (["learner.epochs"], "takes KEY=A,B"),
        (["learner.epoch=1,2"], "Did you mean 'learner.epochs'"),
        (["holdout.share=0.1,0.2"], "cannot vary"),
        (["learner.epochs=1", "learner.epochs=2"], "twice"),
        (
            [f"learner.{key}=1,2,3,4,5" for key in ("epochs", "learning_rate", "batch_size")],
            "125 candidates",
        ),
    ],
)
def test_bad_choices_are_named(varied, cause):
    with pytest.raises(InputError, match=cause):
        candidates_of(varied)
