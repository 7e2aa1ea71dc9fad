import numpy as np
import pytest

from privdrift.learners.interfaces import WEIGHTS
from privdrift.streams import Batch, InputError, RunError
from support.federated import DIES, TABLE, TURNS_NAN, by_site, learner_of, records, tensors

FRAGILE = "support.federated:fragile"


def sites(*shards):
    return Batch.concat([records(rows, site=site, fill=fill) for site, rows, fill in shards])


def trained(learner, *windows):
    return [loss for n, window in enumerate(windows, 1) for loss in learner.learn(window, n, 1)]


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize(("rounds", "local"), [(4, 1), (2, 2)])
def test_one_client_equals_centralised_training(optimiser, rounds, local):
    windows = records(100, 1), records(0), records(70, 2)
    shared = {"schema": TABLE, "optimiser": optimiser, "batch_size": 16, "buffer": 20}
    central = learner_of({}, epochs=4, **shared)
    federated = learner_of({"clients": 1, "local_epochs": local}, epochs=rounds, **shared)
    start = central.snapshot()[WEIGHTS]
    by_epoch, by_round = trained(central, *windows), trained(federated, *windows)
    assert federated.snapshot()[WEIGHTS] == central.snapshot()[WEIGHTS] != start
    assert by_round == pytest.approx(np.reshape(by_epoch, (-1, local)).mean(axis=1))


def test_running_means_of_0_and_4_weighted_1_to_3_give_3_and_counters_stay_counters():
    learner = learner_of(by_site(["a", "b"]), batch_size=4)
    trained(learner, sites(("a", 12, 0.0), ("b", 36, 4.0)))
    after = tensors(learner)
    assert after["0.running_mean"].tolist() == [3, 3, 3]
    steps = after["0.num_batches_tracked"]
    assert (steps.dtype, steps.shape, steps) == (np.int64, (), round((3 + 3 * 9) / 4))


def test_the_global_model_is_the_mean_of_the_clients_own_weighted_by_their_records():
    learner = learner_of(by_site(["a", "b", "c"], keep_models=True), epochs=2)
    trained(learner, Batch.concat([records(n, n, site=s) for s, n in (("a", 10), ("c", 40))]))
    first, third = (tensors(learner, f"client-{n}.{WEIGHTS}")["1.weight"] for n in (1, 3))
    assert np.abs(first - third).max() > 1e-4
    assert tensors(learner)["1.weight"] == pytest.approx(0.2 * first + 0.8 * third, abs=1e-7)
    assert f"client-2.{WEIGHTS}" not in learner.snapshot()
    assert learner.facts().items() >= {"clients_trained": 2, "clients_empty": 1}.items()


def test_a_fork_of_sampled_clients_ends_like_the_learner_it_came_from():
    def build():
        federation = {"clients": 5, "per_round": 2, "local_epochs": 2, "keep_models": True}
        return learner_of(federation, epochs=3, buffer=10)

    calm, used = build(), build()
    trained(calm, records(80, 1))
    rounds = calm.learn(records(80, 2), 2, 1)
    next(rounds)
    trained(used, records(50, 7), records(50, 8), records(50, 9))
    used.restore(calm.snapshot())
    assert used.snapshot() == calm.snapshot()
    assert list(used.learn(records(80, 2), 2, 2)) == list(rounds)
    assert used.snapshot() == calm.snapshot()
    assert used.facts()["clients_trained"] == 2


def test_a_client_that_dies_or_turns_nan_is_left_out_and_counted_and_comes_back(caplog):
    federation = by_site(["a", "b", "c", "d"])
    sound = ("a", 20, None), ("d", 10, None)
    shaken, calm = (learner_of(federation, objective=FRAGILE) for _ in range(2))
    losses = trained(shaken, sites(*sound, ("b", 9, DIES), ("c", 9, TURNS_NAN)))
    assert losses == trained(calm, sites(*sound))
    assert shaken.snapshot()[WEIGHTS] == calm.snapshot()[WEIGHTS]
    counts = {"trained": 2, "empty": 0, "dropped": 2, "failed": 1, "stalled": 0, "diverged": 1}
    assert shaken.facts() == {f"clients_{k}": n for k, n in counts.items()} | {
        "clients_dropped_total": 2
    }
    assert "client 2 failed with MemoryError: out of memory; client 3 returned" in caplog.text

    list(shaken.learn(sites(*sound, ("b", 9, None), ("c", 9, None)), 2, 1))
    facts = shaken.facts()
    assert [facts[f"clients_{k}"] for k in ("trained", "dropped", "dropped_total")] == [4, 0, 2]


@pytest.mark.parametrize(
    ("shards", "least", "message"),
    [
        ([("a", 9, None), ("b", 9, DIES)], 2, "1 of 2 clients answered, and 2 are.*out of memory"),
        ([("a", 9, TURNS_NAN), ("b", 9, TURNS_NAN)], None, "not finite.*lower learner.learning_r"),
        ([("b", 9, DIES)], None, "only clients without records answered: client 2 failed"),
    ],
)
def test_too_few_clients_stop_the_run_with_the_cause(shards, least, message):
    learner = learner_of(by_site(["a", "b"], min_clients=least), objective=FRAGILE)
    before = learner.snapshot()[WEIGHTS]
    with pytest.raises(RunError, match=f"round 1 of window 1, .*{message}"):
        trained(learner, sites(*shards))
    assert learner.snapshot()[WEIGHTS] == before


def test_a_missing_column_is_refused_and_an_unlisted_value_is_named(caplog):
    with pytest.raises(InputError, match="'ward', but the records carry 'domain'"):
        trained(learner_of(by_site(["a", "b"], column="ward")), records(9))
    learner = learner_of(by_site(["a", "b"]))
    trained(learner, records(9, site="A"))
    assert "such as 'A'" in caplog.text
    assert learner.facts()["clients_trained"] == 1
