"""Every release's stored runs open whole, and go on as that release itself went on."""

import json
import tarfile
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from support.stored_runs import KINDS, formats, outcome, versions

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("release-*/*.tar.xz"))

WORDS = {
    *("detector", "fpr", "outcome", "pairs", "protocol"),
    *("role", "side", "split", "status", "top"),
}
"""Labels whose values are ours, and which users' queries therefore spell out."""


def words(readings):
    labels = ((r["metric"], *label) for r in readings for label in r["labels"].items())
    return {label for label in labels if label[1] in WORDS}


def attacks(readings):
    return {r["labels"]["attack"] for r in readings if r["metric"] == "mia_auc"}


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.mark.slow
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_opens_whole_and_resumes(archive, tmp_path, request):
    open_and_resume(archive, tmp_path, request)


@pytest.mark.slow
def test_every_reader_passes_an_older_version_through_its_upgrades(tmp_path, request, monkeypatch):
    """As if a later release had raised every format. The runs must still end as they did."""
    upgraded = set()

    def upgrade(name, value):
        upgraded.add(name)
        return value

    for name, each in formats().items():
        monkeypatch.setattr(each, "upgrades", (*each.upgrades, partial(upgrade, name)))
    for kind in (
        "river",
        "matching",
        "federated",
        "nodes",
        "bucket",
        "trainer",
        "own-loop",
        "study",
        "comparison",
    ):
        open_and_resume(max(HERE.glob(f"release-*/{kind}.tar.xz")), tmp_path / kind, request)
    # Flower's messages are sent, and never stored.
    assert formats().keys() - upgraded == {"learners.federated.flower.messages"}


def open_and_resume(archive, tmp_path, request):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    then, out = json.loads((tmp_path / "then.json").read_text()), tmp_path / "run"
    kind = KINDS[archive.name.removesuffix(".tar.xz")](tmp_path, request)
    kind.restore()

    assert kind.readings() == then["readings"] != []
    if kind.is_a_run:
        printed = command("history", out, "--json").stdout
        assert [json.loads(line) for line in printed.splitlines()] == then["readings"]
        assert command("check", out, then["readings"][-1]["snapshot"]).exit_code == then["check"]
        assert command("report", out).exit_code == 0

    kind.resume()
    readings = kind.readings()
    assert [reading for reading in then["readings"] if reading not in readings] == []
    assert len(readings) > len(then["readings"])
    later = [reading for reading in readings if reading not in then["readings"]]
    assert words(then["readings"]) - words(later) == set()
    if archive.parent.name == "release-0.1":  # it keeps the attacks that it began with
        assert attacks(later) == attacks(then["readings"])
    counted, measured = outcome(readings)
    assert {key: counted.get(key) for key in then["counted"]} == pytest.approx(then["counted"])
    # Another CPU rounds otherwise. A model that began anew is further off than this.
    found = {key: measured.get(key) for key in then["measured"]}
    assert found == pytest.approx(then["measured"], abs=0.03)


def test_every_format_version_has_its_stored_runs():
    """A new version, or a new format, needs a new folder: see docs/compatibility.md."""
    kept = [json.loads(file.read_text()) for file in HERE.glob("release-*/versions.json")]
    assert versions() in kept
    assert {archive.name.removesuffix(".tar.xz") for archive in ARCHIVES} == set(KINDS)
