"""`/metrics` while the monitor audits CIFAR-20, against `/metrics` while it rests.

    python benchmarks/scrape_latency.py CIFAR_FOLDER

The monitor has a process of its own, and after each audit it is held still for as long as the
audit took. This process scrapes it throughout, with Prometheus's headers and a new connection each
time. As each audit begins, a reader asks for the live report, which is then drawn anew.
"""

import argparse
import http.client
import logging
import math
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from urllib.parse import urlsplit

import numpy as np
from trained_run import add_options, copy_of, trained

from privdrift.cli.config.sections import Config
from privdrift.cli.processes.jobs import do_job
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams.run.folder import RunFolder

HEADERS = {
    "Accept": "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
    "Accept-Encoding": "gzip",
}


def monitor(config: Config, folder: RunFolder, pipe: Connection) -> None:
    """Sends its URL, then a word after each audit, and goes on when it is answered."""

    class Address(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.msg.startswith("Gauges at"):
                pipe.send(record.getMessage().split()[2])

    def audited(*_: object) -> None:
        pipe.send("audited")
        pipe.recv()

    logging.getLogger("privdrift").setLevel(logging.INFO)
    logging.getLogger("privdrift").addHandler(Address())
    do_job("monitor", config, folder, audited, supervised=True)


def fetch(address: str, path: str) -> float:
    start, connection = time.perf_counter(), http.client.HTTPConnection(address, timeout=60)
    connection.request("GET", path, headers=HEADERS)
    with connection.getresponse() as response:
        if response.status != 200 or not response.read():
            raise SystemExit(f"{path} answered {response.status}")
    connection.close()
    return time.perf_counter() - start


def scrape(address: str, pace: float) -> tuple[float, int]:
    """Its seconds, and the ticks that it took up. Counted once, slow spells would be too rare."""
    seconds = fetch(address, "/metrics")
    ticks = math.ceil(seconds / pace)
    time.sleep(ticks * pace - seconds)
    return seconds, ticks


def measure(pipe: Connection, audits: int, pace: float, reads: bool) -> dict[str, np.ndarray]:
    address, busy, idle = urlsplit(pipe.recv()).netloc, [], []
    pipe.recv()  # until the first audit the page is nearly empty
    with ThreadPoolExecutor(1) as reader:
        for _ in range(audits - 1):
            pipe.send("go")
            start, report = time.perf_counter(), reads and reader.submit(fetch, address, "/")
            while not pipe.poll():
                busy.append(scrape(address, pace))
            pipe.recv()
            took = time.perf_counter() - start
            if report:
                report.result()
            # The first scrape after an audit may pay for it, so it is not counted as at rest.
            busy.append(scrape(address, pace))
            until = time.perf_counter() + took
            while time.perf_counter() < until:
                idle.append(scrape(address, pace))
    return {"at rest": np.array(idle), "during audits": np.array(busy)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--audits", type=int, help="stop after so many, the first not measured")
    parser.add_argument("--pace", type=float, default=0.02, help="seconds between scrapes")
    parser.add_argument("--no-report", action="store_true", help="nobody reads the live report")
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with trained(options) as run, copy_of(run) as (config, folder):
        ours, theirs = context.Pipe()
        process = context.Process(target=monitor, args=(config, folder, theirs))
        process.start()
        theirs.close()
        try:
            audits = len(LEARNER.store(folder.path).numbers())
            audits = min(audits, options.audits or audits)
            phases = measure(ours, audits, options.pace, not options.no_report)
        finally:
            process.kill()
            process.join()
    tails = []
    for name, scrapes in phases.items():
        times = 1000 * np.repeat(scrapes[:, 0], scrapes[:, 1].astype(int))
        median, tail, worst = np.percentile(times, [50, 99, 100])
        print(
            f"{name}: {len(scrapes):,} scrapes, median {median:.2f} ms, "
            f"99th percentile {tail:.2f} ms, longest {worst:.1f} ms"
        )
        tails.append(tail)
    print(f"99th percentile, during audits / at rest: {tails[1] / tails[0]:.2f}")


if __name__ == "__main__":
    main()
