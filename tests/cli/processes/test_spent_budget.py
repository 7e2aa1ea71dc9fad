"""`privdrift run` on a topic without an end, once the DP budget is spent."""

from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from support.runs import audits, privdrift, sets
from support.topics import Topic, loan

PRIVATE = (
    *("dp.epsilon=3", "dp.rate=1", "dp.windows=1", 'dp.bounds={"*"=[0,300]}'),
    *("data.classes=repaid,late", "data.features=amount", "data.stop_at_end=false"),
    *("data.sample=100", "window.size=100", "learner.epochs=1", "references.offline=0"),
)


def test_a_spent_budget_ends_a_run_on_an_endless_topic(kafka, tmp_path):
    topic = Topic(kafka, tmp_path)
    topic.write([loan(number) for number in range(250)])
    file, overrides = topic.settings("own_topic", *PRIVATE)
    done = privdrift("run", file, *sets(*overrides))
    assert done.returncode == 0, done.stderr
    store = LEARNER.store(topic.out)
    assert (store.numbers(), store.manifest(1).facts[MODEL]["budget_spent"]) == ([1], True)
    assert [alert.kind for alert in audits(topic.out)[-1].alerts] == ["dp_budget"]
    assert topic.state().account.sentence(topic.name) in " ".join(done.stderr.split())
    assert not topic.state().ended
