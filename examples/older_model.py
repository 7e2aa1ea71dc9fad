"""Two ways to audit a model that was trained before privdrift held anything out.

python examples/older_model.py runs/older
"""

import sys

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from privdrift.attacks import audit_scores
from privdrift.monitor import Monitor

if len(sys.argv) != 2:
    sys.exit(__doc__)

x, y = make_classification(12_000, 8, n_informative=5, flip_y=0.4, random_state=0)
day = np.datetime64("2026-01-01") + np.arange(len(y)) // 200
past = np.flatnonzero(day < np.datetime64("2026-02-01"))
train, test = train_test_split(past, random_state=0)
model = RandomForestClassifier(20, warm_start=True, random_state=0).fit(x[train], y[train])

# 1. As it stands, from its original split. That is fair only because the split was random.
right = model.predict_proba(x)[np.arange(len(y)), y]
print(f"From its original split: AUC {audit_scores(right[train], right[test]).auc:.2f}")

# 2. As it goes on learning, on the records that came after the cut-off.
records = {"x": x, "y": y, "day": day}
with Monitor(sys.argv[1], label="y", time="day", cutoff="2026-02-01") as monitor:
    keep = monitor.may_train(records)
    model.set_params(n_estimators=40).fit(x[keep], y[keep])
    monitor.observe(records)
    for reading in monitor.audit(model).select("mia_auc", attack="loss"):
        print(f"Cohort {reading.labels['cohort']}: AUC {reading.value:.2f}")
