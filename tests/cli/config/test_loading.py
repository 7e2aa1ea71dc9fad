import re
from pathlib import Path

import pytest

from privdrift.cli.config.fixed_keys import MOVABLE
from privdrift.cli.config.loading import build_config, read_config
from privdrift.cli.config.sections import Config
from privdrift.cli.processes.threads import thread_budget
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.streams import InputError
from privdrift.streams.settings import Settings
from support.runs import ROOT, SMALL, run_jobs

TEXT = 'name = "Zoë"\n\n[learner]\nepochs = 3\n'


def keys():
    for name, field in Config.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from (f"{name}.{key}" for key in field.annotation.model_fields)
        else:
            yield name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_config_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "a.toml").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_config(tmp_path / "a.toml") == {"name": "Zoë", "learner": {"epochs": 3}}


@pytest.mark.parametrize(
    ("table", "overrides", "message"),
    [
        ({"learner": {"epoch": 2}}, [], "learner.epoch. Did you mean 'epochs'?"),
        ({"lerner": {}}, [], "lerner. Did you mean 'learner'?"),
        ({}, ["epochs=2"], "Did you mean 'learner.epochs'?"),
        ({"learner": {"seed": 2}}, [], "Put seed at the top"),
        ({}, ["learner.epochs=0"], "learner.epochs: input should be greater than or equal to 1"),
        ({}, ["learner.model=resnet"], "Did you mean 'resnet18'?"),
        ({}, ["learner.learning_rate=nan"], "finite"),
        ({}, ["learner"], "KEY=VALUE"),
        ({"learner": 3}, [], "must be a section"),
        ({"seed": 1}, ["seed.x=1"], "not a section"),
        ({}, ["references.online=3"], "multiple of 2"),
        ({}, ["holdout.share=0.5"], "references.offline = 0"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_a_remedy(table, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build_config(table, overrides)


@pytest.mark.parametrize(
    ("override", "end"), [("data.task=regresion", "'regression'?"), ("learner.epochs=0", "to 1.")]
)
def test_a_refusal_ends_in_one_mark(override, end):
    with pytest.raises(InputError, match=f"{re.escape(end)}$"):
        build_config({}, [override])


def test_a_secret_typed_into_the_config_is_not_repeated():
    with pytest.raises(InputError) as refusal:
        build_config({"log": {"sasl_password": "hunter2"}})
    assert "hunter2" not in str(refusal.value)


def test_set_takes_each_value_as_its_keys_type():
    overrides = ["name=2024", "seed=7", "data.path=a=b", "monitor.outputs=true", "log.brokers="]
    overrides += ["monitor.attacks=entropy, trained", 'monitor.attributes=["a,b"]']
    config = build_config({"log": {"brokers": "host:1"}}, overrides)
    assert (config.name, config.seed, config.data.path) == ("2024", 7, Path.cwd() / "a=b")
    assert (config.monitor.outputs, config.log.brokers) == (True, None)
    assert (config.monitor.attacks, config.monitor.attributes) == (("entropy", "trained"), ("a,b",))


@pytest.mark.parametrize(
    ("content", "cause"), [(b"a = ", "not valid TOML"), (b"#" * 2**21, "1 MB")]
)
def test_a_file_that_is_no_config_is_refused(tmp_path, content, cause):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "a.toml")


def reopen(out, *overrides):
    return open_run(resolve_config(None, out, (*SMALL, *overrides)), replays=True)


def test_a_resume_may_move_but_not_change_the_experiment(tmp_path):
    run_jobs(tmp_path, jobs=("replay", "learner"))
    before = (tmp_path / "run.json").read_bytes()
    reopen(tmp_path, "learner.threads=3", "learner.device=auto", "monitor.port=1", "data.path=x")
    for change in ("learner.epochs=3", "seed=2", "holdout.share=0.2", "references.offline=0"):
        with pytest.raises(InputError, match=f"another config: {change.partition('=')[0]} was"):
            reopen(tmp_path, change)
    with pytest.raises(InputError, match="the log was 'embedded'"):
        reopen(tmp_path, "log.brokers=127.0.0.1:1")
    assert (tmp_path / "run.json").read_bytes() == before


def test_a_learners_settings_can_be_corrected_until_it_has_a_snapshot(tmp_path):
    with pytest.raises(InputError, match="takes images"):
        run_jobs(tmp_path, "learner.model=cnn", jobs=("replay", "learner"))
    assert reopen(tmp_path).config["learner"]["model"] == "mlp"


def test_privacy_spent_before_any_snapshot_fixes_the_settings_too(tmp_path):
    from privdrift.learners.private.accountant import Account
    from privdrift.learners.private.ledger import Ledger

    reopen(tmp_path, "dp.noise=1", "federation.clients=2")
    reopen(tmp_path, "federation.clients=3")
    Ledger.of(tmp_path, b"a client").write(Account(noise=1, rate=0.05, span=1, current=20))
    with pytest.raises(InputError, match=r"federation\.clients was 3, not 2"):
        reopen(tmp_path, "federation.clients=2")


def test_bad_data_or_too_few_references_leave_no_folder_behind(tmp_path):
    with pytest.raises(InputError, match="gone"):
        reopen(tmp_path / "run", "data.name=cifar20", f"data.path={tmp_path / 'gone'}")
    with pytest.raises(InputError, match=r"needs 2 online reference.* has 0"):
        reopen(tmp_path / "run", "monitor.attacks=lira_online")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("cores", [3, 4, 8, 64])
def test_the_processes_share_the_cores(cores):
    budgets = [
        thread_budget(build_config({}), job, cores) for job in ("learner", "references", "monitor")
    ]
    assert min(budgets) >= 1
    assert cores - 2 <= sum(budgets) <= cores


def test_the_reference_page_lists_every_key_and_marks_those_that_may_change():
    rows = re.findall(r"^\| `([\w.]+)`( ↻)? \|", (ROOT / "docs/config.md").read_text(), re.M)
    assert sorted(key for key, _ in rows) == sorted(keys())
    assert {key for key, mark in rows if mark} == MOVABLE


def test_a_topics_classes_may_be_written_as_numbers():
    data = {"name": "topic", "topic": "loans", "label": "late", "classes": [0, 1, True, "Other"]}
    config = build_config({"data": data, "log": {"brokers": "host:1"}})
    assert config.data.classes == ("0", "1", "true", "Other")
