"""Nightly refits on a growing Elec2, each in a new process, and then an unpruned forest.

python benchmarks/nightly_refits.py electricity.csv.gz [--nights 30] [--rows N] [--seed 1]

It exits with 1 unless the forest raises a privacy alert and no earlier night does.
"""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv

from privdrift.monitor import Findings, Monitor

LABEL = "class"


def night(folder: str, table: pa.Table, forest: bool, seed: int) -> Findings:
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

    def fit(records: pa.Table) -> object:
        boosted = HistGradientBoostingClassifier(max_depth=3, early_stopping=False)
        model = RandomForestClassifier(random_state=0) if forest else boosted
        return model.fit(np.column_stack(records.drop_columns(LABEL).columns), records[LABEL])

    with Monitor(folder, label=LABEL, refit=True, fit=fit, seed=seed) as monitor:
        train = table.filter(monitor.may_train(table))
        monitor.observe(table, trained=train)
        return monitor.audit(fit(train))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    table, nights = pyarrow.csv.read_csv(arguments.table)[: arguments.rows], arguments.nights + 1
    jobs = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    alerted = []
    print("night    rows  model    loss AUC  RMIA AUC  verdict        privacy alerts")
    with tempfile.TemporaryDirectory() as folder, jobs:
        for number in range(1, nights + 1):
            grown, forest = table[: len(table) * number // nights], number == nights
            findings = jobs.submit(night, folder, grown, forest, arguments.seed).result()
            aucs = {r.labels["attack"]: r.value for r in findings.select("mia_auc", cohort="table")}
            loss, rmia = aucs["loss"], aucs["rmia_offline"]
            kinds = sorted({a.kind for a in findings.alerts if a.kind.startswith("mia_")})
            alerted += [number] * bool(kinds)
            assert findings.verdict is not None
            print(
                f"{number:5} {len(grown):7,}  {'forest' if forest else 'boosted':8} {loss:8.3f}  "
                f"{rmia:8.3f}  {findings.verdict.status:14} {', '.join(kinds)}",
                flush=True,
            )
    return int(alerted != [nights])


if __name__ == "__main__":
    sys.exit(main())
