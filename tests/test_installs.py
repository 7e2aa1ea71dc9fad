"""The wheel and a git install, each in an environment that cannot see the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile

import pytest

from support.runs import ROOT, audits

FOLDERS = list(
    tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
)


def call(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the source as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    work = shutil.copytree(source, tmp_path_factory.mktemp("wheel") / "source")
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", work)
    return next(work.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_source_folders(source, wheel):
    files = [path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file()]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("privdrift/")}
    assert packed == {f"privdrift/{path.relative_to(source)}" for path in files}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_and_alerts_only_after_the_injected_change(route, source, wheel, tmp_path):
    if route == "git":
        if not shutil.which("git") and not os.environ.get("PRIVDRIFT_TEST_STRICT"):
            pytest.skip("needs git")
        git = "git", "-C", shutil.copytree(source, tmp_path / "repository")
        call(*git, "init")
        call(*git, "add", ".")
        call(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "source")
    venv.create(tmp_path / "env")
    # A path file lends the dependencies, but not the hook of the editable install beside them.
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, wanted = (
        tmp_path / "env/bin/python",
        wheel if route == "wheel" else f"git+file://{git[2]}",
    )
    flags = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    call(python, "-m", "pip", "install", *flags, wanted, cwd=tmp_path)
    where = call(python, "-c", "import privdrift.cli; print(privdrift.cli.__file__)", cwd=tmp_path)
    assert where.startswith(str(site))

    output = call(tmp_path / "env/bin/privdrift", "demo", cwd=tmp_path)
    assert "injected" in output
    assert "Verdict on snapshot 80: over budget" in output
    assert "injected" in (tmp_path / "runs/demo/report.html").read_text()
    history = audits(tmp_path / "runs/demo")
    assert {findings.details["cohort"] for findings in history if findings.alerts} == {"week-4"}
    assert {"mia_budget", "mia_rise"} <= {alert.kind for alert in history[-1].alerts}
