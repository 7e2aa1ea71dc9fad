"""The peak resident memory of each process of a command. Linux only.

python benchmarks/peak_memory.py privdrift run examples/cifar20.toml
"""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def job_of(pid: str) -> str:
    """A process of a run holds the lock of its job."""
    files = [path.resolve() for path in Path("/proc", pid, "fd").iterdir()]
    return next((f.name for f in files if f.parent.name == "locks" and f.name != "create"), "")


def main() -> None:
    process, start = subprocess.Popen(sys.argv[1:]), time.monotonic()
    own, peaks = str(process.pid), {}
    while process.poll() is None:
        with suppress(OSError):
            for pid in (own, *Path(f"/proc/{own}/task/{own}/children").read_text().split()):
                found = re.search(r"VmHWM:\s+(\d+)", Path("/proc", pid, "status").read_text())
                if found and (job := job_of(pid)):
                    peaks[job] = int(found[1]) * 1024
        time.sleep(0.2)
    for job, peak in peaks.items():
        print(f"{job}: {peak / 1e9:.2f} GB")
    print(f"{time.monotonic() - start:.0f} s")
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
