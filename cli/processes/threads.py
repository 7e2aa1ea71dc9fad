"""Each process's share of the cores. Processes that each take them all slow one another down."""

import os

from ..config.sections import Config


def thread_budget(config: Config, job: str, cores: int) -> int:
    """
    >>> [thread_budget(Config.model_validate({}), job, 16) for job in ("learner", "monitor")]
    [6, 4]
    """
    chosen = config.monitor.threads if job == "monitor" else config.learner.threads
    shares = {"learner": 3, "references": 3 * config.references.count, "monitor": 2}
    return 1 if job not in shares else chosen or max(1, cores * shares[job] // sum(shares.values()))


def limit_threads(config: Config, job: str) -> None:
    """Call before torch is imported."""
    import pyarrow
    from joblib import cpu_count  # unlike os.cpu_count, it respects a container's quota
    from threadpoolctl import threadpool_limits

    threads = thread_budget(config, job, cpu_count())
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)
    pyarrow.set_cpu_count(threads)
