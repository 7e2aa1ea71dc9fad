"""Time and peak memory to read and replay a file, against one that is ten times larger.

python benchmarks/file_scaling.py [--rows 1000000] [--format csv|jsonl|parquet] [--cohorts]
python benchmarks/file_scaling.py --wide [--rows 1000000]

With --wide, a CSV file of 20 columns is compared with one of 2,000 that has as many cells.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from json import dumps
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from privdrift.streams import DataSettings
from privdrift.streams.datasets import load_dataset
from privdrift.streams.holdout import Holdout, HoldoutSettings
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.run.folder import RunFolder
from privdrift.streams.run.run import Run
from privdrift.streams.transport.replay import ReplaySettings, replay
from privdrift.streams.transport.windows import WindowSettings

MOST_TIME, MOST_MEMORY = 12, 1.2
STEP = 100_000
NARROW, WIDE, MOST_A_CELL = 20, 2000, 2


def tables(rows: int) -> Iterator[pa.Table]:
    """An id, six numbers with gaps, two categories, interleaved months and a text label."""
    random, towns = np.random.default_rng(0), np.array([f"town-{n}" for n in range(40)])
    for start in range(0, rows, STEP):
        size = min(STEP, rows - start)
        numbers = random.normal(size=(6, size)).round(4)
        yield pa.table(
            {
                "id": np.arange(start, start + size),
                **{
                    f"n{at}": pa.array(column, mask=random.random(size) < 0.02)
                    for at, column in enumerate(numbers)
                },
                "home": random.choice(towns, size),
                "work": random.choice(towns, size),
                "day": random.choice([f"2024-{month:02}-15" for month in range(1, 13)], size),
                "paid": np.where(numbers[0] > 0, "yes", "no"),
            }
        )


def write(path: Path, rows: int) -> None:
    if path.suffix == ".jsonl":
        with path.open("w") as file:
            for table in tables(rows):
                file.writelines(dumps(record) + "\n" for record in table.to_pylist())
        return
    schema = next(tables(1)).schema
    with (
        pyarrow.parquet.ParquetWriter(path, schema)
        if path.suffix == ".parquet"
        else pyarrow.csv.CSVWriter(
            path, schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
        )
    ) as writer:
        for table in tables(rows):
            writer.write_table(table)


def write_columns(path: Path, rows: int, width: int) -> None:
    """An id, a label, and features: nine in ten are numbers with gaps, and the rest categories."""
    random, towns = np.random.default_rng(0), np.array([f"town-{n}" for n in range(40)])
    columns = {"id": np.arange(rows), "paid": random.choice(["yes", "no"], rows)}
    for at in range(width - len(columns)):
        numbers = pa.array(random.normal(size=rows).round(4), mask=random.random(rows) < 0.02)
        columns[f"c{at}"] = numbers if at % 10 else random.choice(towns, rows)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(path: Path, cohorts: bool) -> tuple[float, float, float]:
    """Seconds on the clock and on the processor, and the process's peak memory in MB."""
    folder = RunFolder.create(path.with_suffix(".run"), {}, seed=1)
    run = Run(folder, LogSettings(), Holdout(folder.key, HoldoutSettings()), WindowSettings())
    column = "day" if cohorts else None
    settings = DataSettings(name="file", path=path, label="paid", id="id", time=column)
    clock, processor = time.perf_counter(), time.process_time()
    with run.connect() as stream:
        replay(stream, load_dataset(settings, 0), ReplaySettings())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - clock, time.process_time() - processor, peak * unit / 1e6


def compare_widths(pool: ProcessPoolExecutor, cells: int) -> None:
    """The best of three, in turn, since the machine may be busy."""
    seconds = {NARROW: [], WIDE: []}
    for width in 3 * [*seconds]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            pool.submit(write_columns, path, cells // width, width).result()
            _, processor, memory = pool.submit(measure, path, False).result()
        seconds[width].append(processor)
        print(f"{width:,} columns: {processor:.1f} s of CPU, {memory:.0f} MB")
    ratio = min(seconds[WIDE]) / min(seconds[NARROW])
    print(f"a cell: {ratio:.2f} times the CPU time; the target is {MOST_A_CELL} at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the smaller file")
    parser.add_argument("--format", choices=["csv", "jsonl", "parquet"], default="csv")
    parser.add_argument("--cohorts", action="store_true", help="also sort the rows by month")
    parser.add_argument("--wide", action="store_true", help="compare widths, not lengths")
    arguments, results = parser.parse_args(), []
    # A peak never falls, so each step gets a process of its own.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        if arguments.wide:
            return compare_widths(pool, arguments.rows * NARROW)
        for rows in (arguments.rows, 10 * arguments.rows):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"table.{arguments.format}")
                pool.submit(write, path, rows).result()
                results.append(pool.submit(measure, path, arguments.cohorts).result())
            print("{:,} rows: {:.1f} s ({:.1f} s of CPU), {:.0f} MB".format(rows, *results[-1]))
    clock, processor, memory = np.divide(results[1], results[0])
    print(f"time: {clock:.2f} times ({processor:.2f} of CPU); the target is {MOST_TIME} at most")
    print(f"memory: {memory:.2f} times; the target is {MOST_MEMORY} at most")


if __name__ == "__main__":
    main()
