"""Every task from a Kafka topic, through our learner, to the verdict."""

import pytest

from privdrift.cli.processes.jobs import jobs_of
from support.runs import audits, run_jobs
from support.tasks import table_for
from support.texts import saved, tiny_language_model
from support.topics import Topic


def run(topic, data, *keys):
    source = f"data.topic={topic.name}", f"log.brokers={topic.brokers}", "data.stop_at_end=true"
    data = (f"data.{key}={value}" for key, value in data.items())
    config, _ = run_jobs(topic.out, "data.name=topic", *source, *data, *keys)
    assert "references" in jobs_of(config)
    return audits(topic.out)[-1]


def audited(findings):
    return sum(each.value for each in findings.select("audit_records", cohort="all"))


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("task", "metric", "bad"), [("regression", "r2", "many"), ("multilabel", "f1", ["new"])]
)
def test_targets_are_read_from_a_topic_also_when_they_come_late(
    kafka, tmp_path, task, metric, bad, late
):
    (table, data), topic, keys = table_for(task, 1500), Topic(kafka, tmp_path), []
    records = table.to_dict("records")
    records[-1][data["label"]] = bad
    if late:
        labels = Topic(kafka, tmp_path)
        labels.write([{"key": row["key"], "truth": row.pop(data["label"])} for row in records])
        keys = f"labels.topic={labels.name}", "labels.label=truth"
    topic.write(records)
    last = run(topic, data, "learner.epochs=5", "monitor.every=5", *keys)
    assert last.one(metric, cohort="all").value > 0.5
    assert last.one("bad_records").value == 1 and 800 < audited(last) < 1000


def test_a_topic_of_texts_tunes_a_language_model(kafka, tmp_path):
    (table, data), topic = table_for("causal_lm", 400), Topic(kafka, tmp_path)
    odd = [{"text": ""}, {"text": 7}, {"text": {"a": "b"}}, {"other": "w1"}]
    long = [{"text": f"w{n} " + "w1 " * 100} for n in range(20)]
    topic.write([*table.assign(question="w2 w3").to_dict("records"), *odd, *long])
    model = saved(tmp_path / "model", *tiny_language_model())
    keys = "data.prompt=question", "data.text_bytes=200", f"learner.model={model}", "learner.lora=4"
    last = run(topic, data, *keys)
    assert last.one("bad_records").value == 4 and 200 < audited(last) < 300
    assert last.one("mia_auc", attack="min_k_plus", cohort="all")
    assert sum("cut" in warning for warning in last.warnings) == 2
