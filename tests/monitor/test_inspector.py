"""A model can be measured without becoming the run's next snapshot."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from privdrift.learners.settings import ReferenceSettings
from privdrift.monitor import Findings
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.attack_choice import choose_attacks
from privdrift.monitor.audit_settings import AuditSettings
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.history.history import History
from privdrift.monitor.inspector import Inspector
from privdrift.monitor.scene import References
from privdrift.monitor.settings import MonitorSettings
from privdrift.monitor.stability.settings import ProbeSettings
from privdrift.streams.holdout import Holdout, HoldoutSettings
from support.domains import SCHEMA, SOURCES, Linear, sightings

HOLDOUT = Holdout(b"key", HoldoutSettings(share=0.4))
WINDOWS = [sightings(start, start + 1000, SOURCES) for start in (0, 1000, 2000)]
SOUND = Linear(1, 0.1)


class Memorising:
    """Sure of the labels that it was trained on."""

    def __init__(self):
        trained = (each[~HOLDOUT.roles(each).holdout] for each in WINDOWS)
        self.labels = {x.tobytes(): y for b in trained for x, y in zip(b.x, b.y, strict=True)}

    def scores(self, x):
        known = np.array([self.labels.get(row.tobytes(), -1) for row in x])
        return SOUND.scores(x) + 30 * (known[:, None] == np.arange(len(SCHEMA.classes)))


def inspector_in(folder, history):
    attacks = choose_attacks((), ReferenceSettings(offline=0))
    rules = MonitorSettings(outputs=True, exposed=5), AlertSettings(), DriftSettings(), attacks
    settings = AuditSettings(*rules, HOLDOUT, folder, ProbeSettings(attacker_steps=100))
    return Inspector(settings, SCHEMA, None, history)


def found(method, number, model, end=True):
    method(findings := Findings(str(number), "now"), model, References(), end_of_window=end)
    lasting = [r for r in findings.readings if r.metric != "probe_duration_seconds"]
    return replace(findings, readings=[r for r in lasting if "export" not in str(r.labels)])


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_finds_what_an_audit_would_and_leaves_no_trace(tmp_path):
    runs = {}
    for name in ("left alone", "tried"):
        (folder := tmp_path / name).mkdir()
        with closing(History(folder)) as history:
            inspector, runs[name] = inspector_in(folder, history), []
            for number, window in enumerate(WINDOWS, 1):
                inspector.admit(window, SOUND)
                expected = None
                if name == "tried":
                    before = {p: b for p, b in files(folder).items() if p.suffix != ".sqlite-shm"}
                    leaky = found(inspector.measure, number, Memorising())
                    assert leaky.verdict.status == "over budget"
                    expected = found(inspector.measure, number, SOUND)
                    assert before.items() <= files(folder).items()
                    assert len(list(folder.glob("outputs/*"))) == number - 1
                runs[name].append(found(inspector.audit, number, SOUND))
                assert expected in (None, runs[name][-1])
            assert [audit.snapshot for audit in history.audits()] == ["1", "2", "3"]
    assert runs["tried"] == runs["left alone"]
    assert runs["tried"][-1].verdict.status != "over budget"


def test_a_pass_in_the_middle_of_a_window_says_that_it_had_no_copies(tmp_path):
    with closing(History(tmp_path)) as history:
        inspector = inspector_in(tmp_path, history)
        inspector.admit(sightings(0, 3000, SOURCES), SOUND)
        verdicts = [found(inspector.audit, 1 + end, SOUND, end).verdict for end in (False, True)]
    assert [each.status for each in verdicts] == ["within budget"] * 2
    assert ["no perturbed copies" in each.reason for each in verdicts] == [True, False]
