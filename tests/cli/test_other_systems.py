"""A system without `fcntl`, as Windows is, and an install that lacks part of torch."""

import subprocess
import sys

import pytest

from support.runs import ROOT, SMALL, sets

pytestmark = pytest.mark.slow

WITHOUT = """
import sys, warnings
sys.modules[sys.argv.pop(1)] = None
sys.path.append(sys.argv.pop(1))
warnings.filterwarnings("ignore", "only soft file lock")  # filelock has a lock for Windows
{}
"""
MAIN = "from privdrift.cli.main import main; main()"
OWN_LOOP = """
from privdrift.monitor import Monitor
from support import own_loop
with Monitor("run", label="y", id="key", seed=1, holdout={"share": 0.3}) as monitor:
    monitor.observe(records := own_loop.table(0, 600))
    monitor.audit(own_loop.tree(own_loop.allowed(monitor, records)))
"""


@pytest.fixture
def without(tmp_path):
    def run(module, *arguments, code=MAIN):
        command = [sys.executable, "-c", WITHOUT.format(code), module, ROOT / "tests", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_the_light_commands_need_no_fcntl(without, tmp_path):
    rows = (f"{n % 2},{n % 97}\n" for n in range(200))
    (tmp_path / "scores.csv").write_text("member,loss\n" + "".join(rows))
    (tmp_path / ".audit.html.draft").write_text("what a killed process left")
    assert without("fcntl", "audit", "scores.csv", "--report", "audit.html").returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"scores.csv", "audit.html"}
    assert without("fcntl", code=OWN_LOOP).returncode == 0
    assert without("fcntl", "check", "run").returncode == 3
    assert without("fcntl", "report", "run").returncode == 0
    assert "<svg" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("command", [["demo"], ["study", "ood", "--preset", "smoke"]])
def test_the_others_name_the_supported_systems_and_make_nothing(without, tmp_path, command):
    done = without("fcntl", *command)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "supports Linux and macOS" in done.stderr


def test_an_unforeseen_fault_on_such_a_system_names_them_too(without):
    broken = "import privdrift.cli.main as cli; cli.app = None; cli.main()"
    done = without("fcntl", code=broken)
    assert done.returncode == 1
    assert "TypeError" in done.stderr and "supports Linux and macOS" in done.stderr


def test_a_job_that_lacks_opacus_says_how_to_get_it(without, tmp_path):
    (tmp_path / "run.toml").touch()
    dp = "dp.noise=1", "dp.rate=0.5", "dp.steps=4", "references.offline=0", "data.limit=100"
    assert without("opacus", "replay", "run.toml", *sets(*SMALL, *dp)).returncode == 0
    done = without("opacus", "learn", "run.toml", *sets(*SMALL, *dp))
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == (
        "error: this needs opacus, which is not installed. "
        "Run `pip install torch torchvision opacus`."
    )
