"""Made-up audited records whose leak is known: scores are normal, and members' are shifted."""

from statistics import NormalDist

import numpy as np
import pyarrow as pa

from privdrift.monitor.explain.audited import AuditedRecords


def people(rows=2000, seed=0):
    random = np.random.default_rng([1, seed])
    return {
        "site": random.choice(["large", "middle", "small"], rows, p=[0.5, 0.3, 0.2]),
        "age": random.integers(18, 90, rows),
        "dose": random.normal(size=rows),
    }


def audited(columns, auc=0.5, *, seed=0, unit=None, label=None, wrong=0.0, **given):
    """Each row leaks with its `auc`, and its label is mispredicted with the chance `wrong`."""
    rows, random = len(next(iter(columns.values()))), np.random.default_rng([2, seed])
    unit = np.arange(rows) if unit is None else unit
    member = (random.random(rows) < 0.5)[unit]
    label = random.integers(2, size=rows) if label is None else label
    shift = 2**0.5 * np.vectorize(NormalDist().inv_cdf, otypes=[float])(np.broadcast_to(auc, rows))
    classes = [f"class {number}" for number in range(max(2, label.max(initial=0) + 1))]
    said = np.where(random.random(rows) < wrong, (label + 1) % len(classes), label)
    logits = np.eye(len(classes))[said] * random.uniform(1, 3, (rows, 1))
    fields = {
        "columns": pa.table(columns),
        "label": label,
        "classes": classes,
        "member": member,
        "unit": unit.astype(str).astype(object),
        "ids": np.array([f"record-{row}" for row in range(rows)], object),
        "scores": {"loss": random.normal(size=rows) + member * shift},
        "logits": logits,
        "reference_logits": logits,
    }
    return AuditedRecords(**fields | given)
