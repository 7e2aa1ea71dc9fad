"""A bounded sample of the test records, with the same number from every cohort."""

from collections.abc import Collection, Iterable

import numpy as np

from ...streams.batch import Array, Batch


def in_target_domain(records: Batch, sources: Collection[str]) -> Array:
    """No domain is a target unless the `sources` are known."""
    if records.domain is None or not sources:
        return np.zeros(len(records), bool)
    known = set(sources)
    return np.array([domain not in known for domain in records.domain], bool)


def draw_test_records(
    batches: Iterable[Batch], size: int, sources: Collection[str] = ()
) -> Batch | None:
    """The lowest content hashes stay, so the draw does not depend on order or on message sizes.

    Target domains are left out: they have a protocol of their own.
    """
    parts: dict[str | None, tuple[Batch, Array]] = {}
    for batch in batches:
        tests = batch if batch.split is None else batch[batch.split == "test"]
        if sources:
            tests = tests[~in_target_domain(tests, sources)]
        for name in [None] if tests.cohort is None else dict.fromkeys(tests.cohort):
            part = tests if name is None else tests[tests.cohort == name]
            lots = part.content()
            if name in parts:
                held, held_lots = parts[name]
                part, lots = Batch.concat([held, part]), np.concatenate([held_lots, lots])
            kept = np.argsort(lots, kind="stable")[: max(1, size // max(1, len(parts)))]
            if len(kept):
                parts[name] = part[kept], lots[kept]
    if not parts:
        return None
    each = min(max(1, size // len(parts)), *(len(part) for part, _ in parts.values()))
    return Batch.concat([part[:each] for part, _ in parts.values()])
