"""What a cell costs to read in a wide CSV file, against a narrow one with as many cells.

Each file is scanned for its layout and turned into records, as a replay does.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from privdrift.streams import DataSettings
from privdrift.streams.datasets import load_dataset


def seconds(path: Path, columns: int, cells: int) -> float:
    random, rows = np.random.default_rng(0), cells // columns
    table = {f"x{at}": random.normal(size=rows).round(4) for at in range(columns - 1)}
    pyarrow.csv.write_csv(pa.table(table | {"y": random.integers(2, size=rows)}), path)
    start = time.process_time()
    for _ in load_dataset(DataSettings(name="file", path=path, label="y"), 0).records():
        pass
    return time.process_time() - start


def main(cells: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        seconds(path, 20, 2000)  # the imports
        narrow, wide = (seconds(path, columns, cells) for columns in (20, 2000))
    print(f"20 columns: {narrow:.1f} s. 2,000 columns: {wide:.1f} s, {wide / narrow:.1f} times.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=20_000_000)
    main(parser.parse_args().cells)
