"""Whether a run that is killed again and again ends exactly as an undisturbed one.

    deploy/services fetch
    python benchmarks/fault_run.py --kills 100 --broker-kills 6

Replay, learner, references and monitor are separate processes on a Kafka broker that this script
starts for itself. Each gets SIGKILL at seeded points of the stream, and so does the broker. The
exit status is 1 if anything differs. Linux only.
"""

import argparse
import os
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from fault_driver import UPSTREAM, Driver, Kill, Landed
from own_broker import SCRIPT, Broker, own_broker

from privdrift.cli.run_folder.opening import open_run, resolve_config, run_of
from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.monitor.history.history import History
from privdrift.streams import Batch, Dataset, DataSettings, Rejected, Schema
from privdrift.streams.run.run import Run
from privdrift.streams.transport.dead_letters import read_dead_letters
from privdrift.streams.transport.windows import follow_plan

COHORT, WINDOW, MESSAGE, WIDTH = 800, 400, 70, 100
SETTINGS = (
    *("seed=1", "data.name=fault_run:calm_and_noisy", f"window.size={WINDOW}", "log.partitions=3"),
    *("holdout.share=0.35", "learner.model=mlp", "learner.epochs=3", "learner.batch_size=32"),
    *("learner.dropout=0.1", "learner.buffer=100", "learner.learning_rate=0.003"),
    *("learner.device=cpu", "learner.threads=1", "monitor.device=cpu", "monitor.threads=1"),
    *("monitor.port=0", "monitor.attacks=snapshot_difference"),
)

Outcome = dict[str, list[Any]]


def calm_and_noisy(settings: DataSettings, seed: int) -> Dataset:
    """Every second cohort has random labels, which can only be memorised, and so raise alerts."""
    size, chance = settings.limit or COHORT, np.random.default_rng(0)
    ids, x = np.arange(size), chance.normal(size=(size, WIDTH)).astype(np.float32)
    y, cohort = chance.integers(2, size=size), ids // COHORT
    x[:, :10] += np.where(cohort % 2, 0, 4 * y - 2)[:, None]
    whole = Batch(x, y, id=ids, cohort=cohort.astype(str))

    def records() -> Iterator[Batch | Rejected]:
        for start in range(0, size, MESSAGE):  # so windows end within messages
            yield whole[start : start + MESSAGE]
            if start % 3 == 0:
                yield Rejected(f"after row {start}", "not a record")

    return Dataset(Schema(("no", "yes"), (WIDTH,)), records, size=size)


def plan_kills(count: int, broker_kills: int, records: int, seed: int) -> list[Kill]:
    """Spread over the jobs and the stream. Every second kill of the broker is of it alone."""
    chance = random.Random(seed)

    def kill(job: Any) -> Kill:
        # The last stretch is left for kills that have to be put off.
        return Kill(job, chance.uniform(0, records - 2 * WINDOW), chance.random())

    kills = [kill(job) for job in islice(cycle(UPSTREAM), count)]
    together = chance.sample(range(count), min(count, (broker_kills + 1) // 2))
    for index in together:
        kills[index] = replace(kills[index], broker=True)
    for job in islice(cycle(UPSTREAM), broker_kills - len(together)):
        kills.append(replace(kill(job), process=False, broker=True))
    kills.sort(key=lambda kill: kill.records)
    last: dict[str, Kill] = {}
    for index, this in enumerate(kills):
        before = last.get(this.job)
        if before and before.process and not before.broker and chance.random() < 0.2:
            kills[index] = replace(this, resuming=not this.broker)
        last[this.job] = this
    return kills


def play(out: Path, broker: Broker, records: int, kills: list[Kill]) -> tuple[Run, list[Landed]]:
    overrides = *SETTINGS, f"data.limit={records}", f"log.brokers={broker.address}"
    config = resolve_config(None, out, overrides)
    folder = open_run(config, replays=False)
    landed = Driver(config, folder, broker, kills, WINDOW).run()
    return run_of(config, folder), landed


def outcome(run: Run) -> Outcome:
    """All that a run has made, but for what depends on the clock."""
    found: Outcome = {}
    for model_set in (LEARNER, REFERENCES):
        store = model_set.store(run.folder.path)
        found[f"{model_set.name} snapshots"] = [
            (n, store.verify(n).checksums) for n in store.numbers()
        ]
    with closing(History(run.folder.path)) as history:
        audits = list(history.audits())
    found["readings"] = [
        (r.snapshot, r.metric, r.labels, r.value, r.low, r.high)
        for findings in audits
        for r in findings.readings
        if r.metric != "probe_duration_seconds"
    ]
    found["verdicts"] = [(f.snapshot, f.verdict, f.alerts, f.gaps, f.warnings) for f in audits]
    found["alerts"] = sorted({(a.since, a.kind, a.cohort) for f in audits for a in f.alerts})
    with run.connect() as stream:
        found["windows"] = [list(map(int, batch.id)) for _, batch in follow_plan(stream, 1)]
        found["dead letters"] = list(read_dead_letters(stream))
    return found


def differences(calm: Outcome, shaken: Outcome, records: int) -> list[str]:
    found = []
    for part in calm:
        if pairs := [(a, b) for a, b in zip_longest(calm[part], shaken[part]) if a != b]:
            found.append(f"{len(pairs)} {part} differ, first {str(pairs[0])[:400]}")
    if sorted(id for window in shaken["windows"] for id in window) != list(range(records)):
        found.append("not every record is in exactly one window")
    if not calm["alerts"]:
        found.append("the undisturbed run raised no alert, so there were none to compare")
    return found


def describe(landed: list[Landed]) -> Iterator[str]:
    yield "victim      kills  at work  of these, resuming  distinct steps"
    for job in (*UPSTREAM, "all"):
        own = [each for each in landed if each.kill.process and job in (each.kill.job, "all")]
        working = [each for each in own if each.working]
        resuming = sum(each.kill.resuming for each in working)
        steps = {(each.kill.job, each.done) for each in working}
        yield f"{job:10} {len(own):6} {len(working):8} {resuming:19} {len(steps):15}"
    snapshots = {e.done for e in landed if e.working and e.kill.job != "replay"}
    yield f"distinct snapshots struck: {len(snapshots)}"
    broker = Counter(each.kill.process for each in landed if each.kill.broker)
    yield f"broker kills: {broker.total()}, {broker[True]} of them together with a process"


def fault_run(scratch: Path, broker: Broker, kills: list[Kill], records: int) -> list[str]:
    calm = outcome(play(scratch / "calm", broker, records, [])[0])
    run, landed = play(scratch / "shaken", broker, records, kills)
    print(*describe(landed), sep="\n")
    print("compared:", ", ".join(f"{len(items):,} {part}" for part, items in calm.items()))
    missed = len(kills) - len(landed)
    found = differences(calm, outcome(run), records)
    return found + [f"{missed} kills never landed; give more --cohorts"] * bool(missed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--broker-kills", type=int, default=6)
    parser.add_argument("--cohorts", type=int, default=20, help="six snapshots each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="a new folder that keeps both runs and the logs")
    options = parser.parse_args()
    fetched = Path(os.environ.get("PRIVDRIFT_SERVICES", SCRIPT.parents[1] / ".services"))
    records = options.cohorts * COHORT
    kills = plan_kills(options.kills, options.broker_kills, records, options.seed)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.out or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        with own_broker(scratch / "services", fetched) as broker:
            found = fault_run(scratch, broker, kills, records)
    print(*found or ["no difference"], sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
