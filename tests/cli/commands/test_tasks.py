"""Every task through the commands: our learners, files of scores, and recipes."""

import json

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from privdrift.cli.config.loading import build_config
from privdrift.cli.main import app
from privdrift.streams import InputError
from support.own_loop import auc
from support.runs import audits, numbers, privdrift, run_jobs
from support.stored_base import stopping_after
from support.tasks import TAGS, indicators, table_for, visits
from support.texts import messages, saved, sentences, tiny_language_model, tiny_transformer, tune

DP = "dp.noise=0.5", "dp.rate=0.2", "dp.steps=10", "dp.seed=1", "learner.learning_rate=0.01"


def file_of(tmp_path, frame, **keys):
    frame.to_json(path := tmp_path / "records.jsonl", orient="records", lines=True)
    return "data.name=file", f"data.path={path}", *(f"data.{k}={v}" for k, v in keys.items())


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def failed_probes(out):
    found = (each for audit in audits(out) for each in audit.select("probe_success"))
    return {each.labels["probe"] for each in found if not each.value}


def held_out(findings, metric):
    return findings.one(metric, cohort="all").value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "least"),
    [
        ((), 0.8),
        (("federation.clients=2", "federation.keep_models=true"), 0.7),
        (("learner.buffer=50", "references.online=2", "monitor.attacks=lira_online"), 0.8),
        ((*DP, "data.bounds=-1,150"), 0.5),
        (("learner.model=river.linear",), 0.8),
        (("learner.model=river.hoeffding_tree",), 0.3),
        (("learner.model=river.adaptive_forest", "learner.epochs=1"), 0.3),
        (("learner.model=river.knn", "monitor.perturbations=0", "learner.epochs=1"), 0.7),
    ],
)
def test_our_learners_learn_an_amount(tmp_path, keys, least):
    table, data = table_for("regression", 1600)
    config = [*file_of(tmp_path, table, **data), "window.size=800", *keys]
    if "dp.seed=1" in keys:
        (toml := tmp_path / "dp.toml").write_text('[dp]\nbounds = {"*" = [-3, 3]}')
    run_jobs(out := tmp_path / "run", *config, file=toml if "dp.seed=1" in keys else None)
    last = audits(out)[-1]
    assert held_out(last, "r2") > least and not failed_probes(out)
    assert last.verdict.attack == "lira_offline"
    assert 0 < last.one("prequential_error").value < 0.5 and not last.select("prequential_accuracy")


def language_model(tmp_path):
    model, tokenizer = tiny_language_model()
    return saved(tmp_path / "model", tune(model, tokenizer, sentences(500, 1).text, 2), tokenizer)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["regression", "multilabel", "causal_lm"])
def test_a_run_resumes_to_the_same_readings_and_every_command_reads_it(tmp_path, task):
    table, data = table_for(task, 1000)
    keys = [*file_of(tmp_path, table, **data), "window.size=500", "monitor.outputs=true"]
    if task == "causal_lm":
        keys += [f"learner.model={language_model(tmp_path)}", "learner.lora=4"]
        keys += ["learner.canaries=4"]
    run_jobs(whole := tmp_path / "whole", *keys)
    run_jobs(out := tmp_path / "broken", *keys, jobs=["replay"])
    for job in ("learner", "references", "monitor"):
        with pytest.raises(KeyboardInterrupt):
            run_jobs(out, *keys, jobs=[job], progress=stopping_after(2 if job == "monitor" else 3))
    run_jobs(out, *keys)
    assert numbers(out) == numbers(whole) and not failed_probes(out)

    last = audits(out)[-1]
    again = command("audit", out / "outputs" / "4.parquet", "--task", task, "--json").stdout
    readings = [json.loads(line) for line in again.splitlines()]
    for attack in ("loss", last.verdict.attack):
        wanted = {"attack": attack, "cohort": "all"}
        (own,) = (r for r in readings if (r["metric"], r["labels"]) == ("mia_auc", wanted))
        assert own["value"] == pytest.approx(auc(last, attack=attack), abs=1e-4)
    assert "AUC" in command("explain", out).stdout
    assert command("reaudit", out, 4, "--attacks", "snapshot_ratio").exit_code in (0, 3, 4)
    assert command("report", out).exit_code == 0
    page = (out / "report.html").read_text()
    assert last.verdict.attack in page and "Error on new records" in page
    assert ("The mean absolute error at each audit" in page) == (task == "regression")
    assert ("The exposure of the secrets at each audit" in page) == (task == "causal_lm")
    if task != "causal_lm":
        assert command("erase", out, *range(100)).exit_code == 0
    else:
        (file, *_) = (out / "snapshots" / "learner").rglob("model.safetensors")
        assert all("lora_" in n or n == "base" for n in safetensors.torch.load_file(file))


def test_several_labels_are_learned_also_under_dp(tmp_path):
    table, data = table_for("multilabel", 1500)
    (toml := tmp_path / "dp.toml").write_text('[dp]\nbounds = {"*" = [-3, 3]}')
    keys = *file_of(tmp_path, table, **data), *DP, f"data.classes={','.join(TAGS)}"
    run_jobs(out := tmp_path / "run", *keys, "references.offline=0", file=toml)
    assert held_out(audits(out)[-1], "f1") > 0.5 and not failed_probes(out)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["mlp", "encoder", "lora", "river"])
def test_a_class_is_learned_from_text(tmp_path, model):
    keys = [*file_of(tmp_path, messages(900), label="y", text="message"), "references.offline=0"]
    if model == "river":
        keys += ["learner.model=river:support.river_models:bag_of_words"]
    elif model != "mlp":
        classifier, tokenizer = tiny_transformer(initializer_range=0.1)
        classifier.bert.pooler = None  # so that weights are missing inside it too
        name = saved(tmp_path / "model", classifier.bert, tokenizer)
        keys += [f"learner.model={name}", "learner.learning_rate=0.01"]
        keys += ["learner.lora=8", "learner.epochs=4", "monitor.every=4"] * (model == "lora")
    run_jobs(out := tmp_path / "run", *keys)
    assert audits(out)[-1].one("accuracy", cohort="all", split="holdout").value > 0.8
    assert not failed_probes(out)


def test_a_change_of_subject_is_data_drift_and_more_of_the_same_is_not(tmp_path):
    table = messages(4000)
    table.loc[3000:, "message"] = table.message[3000:].str.replace("w", "other")
    keys = *file_of(tmp_path, table, label="y", text="message"), "window.size=1000"
    run_jobs(out := tmp_path / "run", *keys, "references.offline=0", "learner.epochs=1")
    drifting = ["data_drift" in {alert.kind for alert in each.alerts} for each in audits(out)]
    assert drifting == [False, False, False, True]


@pytest.mark.slow
def test_a_language_model_tuned_in_full_leaks_and_shows_its_secrets(tmp_path):
    keys = *file_of(tmp_path, sentences(150), task="causal_lm", text="text"), "learner.canaries=8"
    learner = f"learner.model={language_model(tmp_path)}", "learner.learning_rate=0.005"
    keys += "learner.epochs=50", "monitor.every=50", "references.offline=0"
    run_jobs(out := tmp_path / "run", *keys, *learner)
    last = audits(out)[-1]
    planted, twin = (
        last.one("canary_exposure_bits", role=role).value for role in ("planted", "twin")
    )
    assert last.verdict.status == "over budget" and planted > twin + 3


@pytest.mark.slow
@pytest.mark.parametrize("keys", [("federation.clients=2",), (*DP[:4], "dp.rate=0.05")])
def test_lora_adapters_are_averaged_or_trained_under_dp(tmp_path, keys):
    data = file_of(tmp_path, sentences(300), task="causal_lm", text="text")
    learner = f"learner.model={language_model(tmp_path)}", "learner.lora=4", "references.offline=0"
    run_jobs(out := tmp_path / "run", *data, *learner, *keys)
    first, second = (held_out(each, "log_loss") for each in audits(out))
    assert first != second and not failed_probes(out)


def test_adapters_are_not_loaded_into_another_base(tmp_path):
    keys = *file_of(tmp_path, sentences(100), task="causal_lm", text="text"), "learner.lora=4"
    keys += f"learner.model={language_model(tmp_path)}", "references.offline=0"
    run_jobs(out := tmp_path / "run", *keys, jobs=["replay", "learner"])
    saved(tmp_path / "model", *tiny_language_model())
    with pytest.raises(Exception, match="adapters for other pretrained weights"):
        run_jobs(out, *keys, jobs=["monitor"])


@pytest.mark.parametrize("fault", ["pickle", "code", "encoder"])
def test_a_model_that_is_a_pickle_or_needs_its_own_code_or_cannot_generate_is_refused(
    tmp_path, fault
):
    import torch

    model, tokenizer = tiny_transformer() if fault == "encoder" else tiny_language_model()
    name, folder = saved(tmp_path / "model", model, tokenizer), tmp_path / "model"
    if fault == "pickle":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    elif fault == "code":
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
        (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    keys = file_of(tmp_path, sentences(100), task="causal_lm", text="text")
    with pytest.raises(InputError, match="cannot load the model"):
        run_jobs(tmp_path / "run", *keys, f"learner.model={name}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["data.task=regression", "learner.objective=irm"], "irm needs classes"),
        (["data.task=regression", "learner.label_smoothing=0.1"], "needs classes"),
        (["data.task=regression", "dp.noise=1"], "State them as data.bounds"),
        (["data.task=multilabel", "dp.noise=1"], "State them as data.classes"),
        (["data.task=multilabel", "learner.model=river.knn"], "river's models do not learn"),
        (["data.task=causal_lm", "data.label=", "data.text=t"], "tunes a pretrained language"),
        (["learner.model=hf://some/model"], "Name its column as data.text"),
        (["learner.lora=8"], "lora tunes a pretrained model"),
        (["learner.canaries=8"], "for a language model"),
        (["data.text=t", "learner.model=river.logistic"], "does not work on text"),
    ],
)
def test_what_does_not_apply_to_a_task_is_refused_with_the_reason(keys, cause):
    with pytest.raises(InputError, match=cause):
        build_config({"data": {"name": "file", "path": "t.csv", "label": "y"}}, keys)


def aucs_of(file, *flags):
    readings = map(json.loads, command("audit", file, "--json", *flags).stdout.splitlines())
    return {r["labels"]["attack"]: r["value"] for r in readings if r["metric"] == "mia_auc"}


def test_a_file_of_predictions_is_audited_by_its_residuals(tmp_path):
    random, table = np.random.default_rng(0), visits(1000)
    member, hard = random.random(1000) < 0.5, np.exp(2 * random.normal(size=1000))
    own, other = hard * np.where(member, 0.5, 1), hard * random.uniform(0.8, 1.2, 1000)
    columns = {"member": member, "days": table.days, "prediction": table.days + own}
    pd.DataFrame(columns | {"ref_prediction": table.days - other}).to_csv(
        file := tmp_path / "f.csv"
    )
    found = aucs_of(file, "--task", "regression", "--label", "days")
    assert found["loss"] == pytest.approx(roc_auc_score(member, -own))
    assert found["lira_offline"] == pytest.approx(roc_auc_score(member, other / own))
    with pytest.raises(InputError, match="give --task regression"):
        command("audit", file)


def test_a_file_of_several_labels_is_audited_by_their_joint_chance(tmp_path):
    random, table = np.random.default_rng(0), visits(500)
    member, chances = random.random(500) < 0.5, random.random((500, 3))
    columns = {f"prob_{tag}": chances[:, at] for at, tag in enumerate(TAGS)}
    frame = pd.DataFrame({"member": member, "label": table.tags.map(";".join), **columns})
    frame.to_csv(file := tmp_path / "f.csv")
    joint = np.where(indicators(table), chances, 1 - chances).prod(axis=1)
    assert aucs_of(file, "--task", "multilabel")["loss"] == pytest.approx(
        roc_auc_score(member, joint)
    )


def test_a_recipe_for_an_amount_is_audited_from_a_file(tmp_path):
    visits(400)[[*"abc", "days"]].to_csv(file := tmp_path / "f.csv", index=False)
    flags = "--data", file, "--label", "days", "--task", "regression", "--fail-on-alert"
    done = command("recipe", *flags, "--model", "sklearn.tree:DecisionTreeRegressor")
    assert done.exit_code == 3 and "mean error" in done.stdout


def test_the_bike_table_runs_as_it_is(real_data, tmp_path):
    flags = "--label", "cnt", "--task", "regression", "--out", tmp_path / "run"
    file = real_data / "tables" / "bike-sharing-hourly.csv.gz"
    done = privdrift("run", "--data", file, *flags, "--set", "monitor.port=0")
    assert done.returncode == 0 and "looks like an id" not in done.stderr
    assert audits(tmp_path / "run")[-1].one("r2", cohort="recent").value > 0.9


def test_banking77_runs_without_a_config_and_its_memorising_is_caught(real_data, tmp_path):
    flags = "--label", "category", "--text", "text", "--out", tmp_path / "run", "--fail-on-alert"
    file = real_data / "text" / "banking77.csv.gz"
    done = privdrift("run", "--data", file, *flags, "--set", "monitor.port=0")
    assert done.returncode == 3, done.stderr
    assert "over budget" in {each.verdict.status for each in audits(tmp_path / "run")}
