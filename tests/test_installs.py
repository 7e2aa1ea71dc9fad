"""The wheel, a git install and the light install, each where it cannot see the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from support.prometheus import opener
from support.runs import ROOT, audits, sets

FOLDERS = list(
    tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
)


def call(*command, status=0, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status == 2 else done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the source as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    built = shutil.ignore_patterns("build", "*.egg-info")
    shutil.copytree(ROOT / "deploy/lite", copy / "deploy/lite", symlinks=True, ignore=built)
    return copy


def repository(source, folder):
    """The URL of a git repository that holds `source`."""
    if not shutil.which("git") and not os.environ.get("PRIVDRIFT_TEST_STRICT"):
        pytest.skip("needs git")
    git = "git", "-C", shutil.copytree(source, folder / "repository", symlinks=True)
    call(*git, "init")
    call(*git, "add", ".")
    call(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "source")
    return f"git+file://{git[2]}"


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    work = shutil.copytree(source, tmp_path_factory.mktemp("wheel") / "source")
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", work)
    return next(work.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_source_folders(source, wheel):
    files = [path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file()]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("privdrift/")}
    assert packed == {f"privdrift/{path.relative_to(source)}" for path in files}


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_and_alerts_only_after_the_injected_change(route, source, wheel, tmp_path):
    wanted = wheel if route == "wheel" else repository(source, tmp_path)
    venv.create(tmp_path / "env")
    # A path file lends the dependencies, but not the hook of the editable install beside them.
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "env/bin/python"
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


@pytest.fixture(scope="module")
def lite(registry, source, tmp_path_factory):
    """The programs of a new environment, into which pip has put the light install and no more."""
    folder = tmp_path_factory.mktemp("lite")
    clone = shutil.copytree(source, folder / "clone", symlinks=True)
    venv.create(folder / "env", with_pip=True)
    call(
        folder / "env/bin/pip",
        "install",
        "-c",
        ROOT / "constraints.txt",
        "./deploy/lite",
        cwd=clone,
    )
    shutil.rmtree(clone)
    yield folder / "env/bin"
    shutil.rmtree(folder)


def installed_files(programs):
    (package,) = programs.parent.glob("lib/*/site-packages/privdrift")
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package): path.read_bytes() for path in files}


def test_the_light_install_is_under_a_gigabyte_and_has_all_the_source_but_no_torch(lite, source):
    assert sum(path.lstat().st_blocks * 512 for path in lite.parent.rglob("*")) < 10**9
    listed = call(lite / "pip", "list", "--format=freeze")
    assert "privdrift-lite==" in listed and not re.search("torch|opacus|nvidia", listed)
    files = [path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file()]
    assert installed_files(lite) == {path.relative_to(source): path.read_bytes() for path in files}
    assert call(lite / "privdrift", "--version") == f"privdrift {version('privdrift')}\n"


def test_the_light_install_comes_from_a_git_url_too(lite, source, tmp_path):
    before, url = installed_files(lite), f"{repository(source, tmp_path)}#subdirectory=deploy/lite"
    call(lite / "pip", "install", "--no-deps", "--force-reinstall", url)
    assert installed_files(lite) == before


@pytest.fixture
def table(tmp_path):
    x = np.random.default_rng(0).normal(size=(8000, 3))
    records = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "ill": x[:, 0] + x[:, 2] > 0})
    records.to_csv(tmp_path / "visits.csv", index=False)
    return tmp_path / "visits.csv"


def test_the_light_install_audits_checks_and_serves(lite, table, tmp_path):
    privdrift, run = lite / "privdrift", tmp_path / "nightly"
    rows = (f"{n % 2},{n % 97 + 100 * (1 - n % 2)}\n" for n in range(400))
    (tmp_path / "scores.csv").write_text("member,loss\n" + "".join(rows))
    said = call(privdrift, "audit", "scores.csv", "--report", "audit.html", cwd=tmp_path)
    assert "over budget" in said and "<svg" in (tmp_path / "audit.html").read_text()

    call(
        lite / "python",
        shutil.copy(ROOT / "examples/nightly.py", tmp_path),
        table,
        "ill",
        run,
        "forest",
    )
    assert "over budget" in call(privdrift, "check", run, status=3, cwd=tmp_path)
    serve = [privdrift, "serve", run, "--set", "monitor.port=0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as server:
        try:
            url = re.search(r"(http://\S+)/metrics", server.stderr.readline())[1]
            assert b"privdrift_mia_auc{" in opener.open(f"{url}/metrics").read()
            assert b"<svg" in opener.open(url).read()
        finally:
            server.kill()


def test_the_light_install_runs_river_and_names_what_it_lacks(lite, table, tmp_path, monkeypatch):
    run = lite / "privdrift", "run", "--data", table, "--label", "ill", "--set", "monitor.port=0"
    for command in (run, (run[0], "demo"), (run[0], "study", "ood", "--preset", "smoke")):
        said = call(*command, status=2, cwd=tmp_path)
        assert re.fullmatch(r"error: this needs torch.*`pip install torch .*\n", said)
    assert not (tmp_path / "runs").exists()
    river = *run, "--set", "learner.model=river.logistic"
    monkeypatch.setenv("PRIVDRIFT_RUN_SECRET", "a" * 32)
    bucket = sets("storage.url=s3://bucket/run", "storage.endpoint=http://127.0.0.1:1")
    said = call(*river, *bucket, status=2, cwd=tmp_path)
    assert "`pip install './deploy/lite[s3]'`" in said
    assert "Verdict" in call(*river, cwd=tmp_path)
