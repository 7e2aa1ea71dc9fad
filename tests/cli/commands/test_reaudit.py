"""What a reaudit does to `check`, the history, the report and the gauges."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from privdrift.cli.output.report import LivePage
from privdrift.monitor import Monitor
from privdrift.monitor.alerts.episodes import Episodes
from privdrift.monitor.history.history import History
from privdrift.monitor.live.announcements import Announcements
from privdrift.monitor.serving.gauges import Gauges
from privdrift.streams import InputError, RunError
from privdrift.streams.run.folder import RunFolder
from support.reaudits import BROKEN, HARMLESS, ORACLE, checks, command, reaudit, results, said
from support.runs import audits, run_jobs

pytestmark = pytest.mark.slow
LATE = "support.reaudits:late"


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    out = tmp_path_factory.mktemp("passed")
    run_jobs(out, *HARMLESS)
    assert checks(out, 1, 2, 3) == [0, 0, 0]
    return out


@pytest.fixture
def out(passed, tmp_path):
    return shutil.copytree(passed, tmp_path / "run")


def stored_audits(out):
    with closing(sqlite3.connect(out / "history.sqlite")) as db:
        return db.execute("SELECT * FROM audits").fetchall()


def test_only_the_passes_that_an_attack_breaks_are_withdrawn_and_the_first_readings_stay(out):
    before, readings = stored_audits(out), command("history", out, "--json").stdout
    status, lines = reaudit(out, "--attacks", f"entropy,{LATE}")
    assert (status, results(lines)) == (3, ["holds", "holds", "withdrawn"])
    assert checks(out, 1, 2, 3) == [0, 0, 3]
    newest = command("check", out)
    assert (newest.exit_code, "withdrew its pass" in said(newest)) == (3, True)
    assert f"The {LATE} attack's AUC is over 0.6" in said(newest)
    assert stored_audits(out) == before
    as_json = command("history", out, "--json")
    assert (as_json.stdout, "withdrawn the pass of snapshot 3" in as_json.stderr) == (
        readings,
        True,
    )
    assert "withdrawn the pass of snapshot 3" in said(command("history", out))
    command("report", out)
    page = (out / "report.html").read_text()
    assert "withdrew its pass" in page and "Fall back to snapshot 2" in page
    with closing(History(out)) as history:
        assert history.kept_snapshots().state()["named"]["fallback"] == "2"


def test_a_weaker_reaudit_brings_no_pass_back(out):
    reaudit(out, 3, "--attacks", ORACLE)
    status, lines = reaudit(out, 3, "--again")
    assert (lines[3]["reaudit"], lines[3]["result"]) == ("within budget", "withdrawn")
    assert (status, checks(out, 3)) == (3, [3])


def test_a_reaudit_lifts_no_block_of_the_first_audit(tmp_path):
    run_jobs(tmp_path, *HARMLESS, f"monitor.attacks={ORACLE}")
    assert reaudit(tmp_path) == (4, {})
    status, lines = reaudit(tmp_path, "newest")
    assert (lines[3]["reaudit"], lines[3]["result"]) == ("within budget", "blocked before")
    assert (status, checks(tmp_path, 3)) == (4, [4])


def test_a_named_attack_that_is_not_clearly_under_the_budget_makes_the_verdict_inconclusive(out):
    status, lines = reaudit(out, 2, "--attacks", "support.reaudits:on_the_line")
    assert (status, lines[2]["reaudit"]) == (4, "inconclusive")
    assert checks(out, 1, 2, 3) == [0, 4, 0]


def test_a_leak_that_is_too_unsure_for_an_alert_still_holds_the_other_passes_back(tmp_path):
    run_jobs(tmp_path, *HARMLESS, "alerts.alpha=1e-9")
    status, lines = reaudit(tmp_path, 1, "--attacks", "support.reaudits:just_over")
    assert (status, lines[1]["reaudit"]) == (4, "inconclusive")
    assert checks(tmp_path, 1, 2, 3) == [4, 4, 4]


def test_once_an_attack_has_shown_a_leak_no_snapshot_passes_until_it_has_faced_it(out):
    shown = command("reaudit", out, 3, "--attacks", LATE)
    assert "no longer passes snapshots 1-2" in said(shown)
    assert checks(out, 1, 2) == [4, 4]
    assert f"privdrift reaudit DIR 1 --attacks {LATE}" in said(command("check", out, 1))
    assert (reaudit(out, 1)[0], checks(out, 1)) == (4, [4])
    assert (reaudit(out, 1, "--attacks", LATE)[0], checks(out, 1, 2)) == (0, [0, 4])


def test_a_running_monitor_serves_a_withdrawal_and_passes_no_later_snapshot(tmp_path, monkeypatch):
    run_jobs(tmp_path, *HARMLESS, jobs=("replay", "learner", "references"))
    served, due, page = [], Announcements.due, LivePage(tmp_path, "run")

    def show(_, findings):
        (status,) = (r.labels["status"] for r in findings.select("verdict") if r.value)
        served.append((findings.snapshot, status))

    def with_a_reaudit(feed, *arguments, **options):
        for number in due(feed, *arguments, **options):
            if number == 2:
                assert "withdrew" not in page()
                reaudit(tmp_path, "--attacks", ORACLE)
                assert "withdrew" in page()
                feed.pause(0)
            yield number

    monkeypatch.setattr(Gauges, "show", show)
    monkeypatch.setattr(Announcements, "due", with_a_reaudit)
    run_jobs(tmp_path, *HARMLESS, jobs=["monitor"])
    statuses = "within budget", "over budget", "inconclusive", "inconclusive"
    assert served == list(zip("1123", statuses, strict=True))
    assert command("check", tmp_path).exit_code == 4


def test_an_attack_that_fails_takes_no_pass_away_and_hides_no_other(out):
    status, lines = reaudit(out, 3, "--attacks", BROKEN)
    assert (status, results(lines), checks(out, 3)) == (4, ["incomplete"], [0])
    assert "ZeroDivisionError: a slip" in lines[3]["obstacle"]
    assert (reaudit(out, 3, "--attacks", BROKEN, "--attacks", ORACLE)[0], checks(out, 3)) == (
        3,
        [3],
    )


def test_a_dry_run_changes_nothing(out):
    before = audits(out)
    assert reaudit(out, "2-3", "--attacks", ORACLE, "--dry-run")[0] == 3
    assert audits(out) == before


def test_an_interrupted_reaudit_keeps_what_it_found_and_goes_on(out, monkeypatch):
    commit, committed = History.commit_reaudit, []

    def failing_once(history, findings, scores):
        committed.append(findings.snapshot)
        if committed == ["1", "2"]:
            raise RunError("stopped")
        commit(history, findings, scores)

    monkeypatch.setattr(History, "commit_reaudit", failing_once)
    with pytest.raises(RunError, match="stopped"):
        reaudit(out, "--attacks", ORACLE)
    assert checks(out, 1, 2, 3) == [3, 4, 4]
    status, lines = reaudit(out, "--attacks", ORACLE)
    assert (status, results(lines), committed) == (3, ["withdrawn"] * 3, ["1", "2", "2", "3"])


def test_all_reaudits_of_a_run_share_one_budget_of_false_alarms(out, monkeypatch):
    allowances, spent = Episodes.allowances, []

    def noting(episodes, kind, labels):
        found = allowances(episodes, kind, labels)
        spent.append(sum(found.values()) * (kind == "mia_budget"))
        return found

    monkeypatch.setattr(Episodes, "allowances", noting)
    reaudit(out)
    assert sum(spent) == pytest.approx(0.05 * (1 - 1 / 1.58496), rel=1e-4)  # log2(3)
    reaudit(out, "newest", "--again")
    assert sum(spent) == pytest.approx(0.05 * (1 - 1 / 2))


def test_a_lost_reaudit_is_damage_and_no_pass(out):
    reaudit(out, 3, "--attacks", ORACLE)
    with closing(sqlite3.connect(out / "history.sqlite")) as db, db:
        db.execute("DELETE FROM reaudits")
    with pytest.raises(RunError, match="a reaudit of snapshot 3 is missing"):
        command("check", out)


def test_a_reaudit_is_deleted_with_its_audit_and_what_it_proved_is_not(out):
    reaudit(out, 1, "--attacks", ORACLE)
    with closing(History(out)) as history:
        history.forget(1, (), 3)
        assert history.audits().past.statuses == {"over budget": 1, "inconclusive": 1}
        assert history.reaudits("1") == [] and history.revision() == (3, 0)
    assert checks(out, 1, 3) == [4, 4]
    assert "The deleted ones are out of reach" in said(command("reaudit", out))
    with pytest.raises(InputError, match=r"no audit of snapshot 1.*were deleted"):
        reaudit(out, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["9"], "no audit of snapshot 9"),
        (["3-1"], "no audit of snapshot 3-1"),
        (["--attacks", "entropy", "confidence"], "put commas between attacks"),
        (["--attacks", "entropi"], "Did you mean 'entropy'"),
        (["--attacks", "lira_online"], "needs 2 online reference"),
        (["--attacks", "nowhere:attack"], "cannot load the attack"),
    ],
)
def test_a_mistake_is_named(passed, words, message):
    with pytest.raises(InputError, match=message):
        reaudit(passed, *words)


def test_a_reaudit_excludes_a_second_one_and_an_erasure(out):
    with RunFolder.open(out).claim("reaudit"):
        for words in (("reaudit", out), ("erase", out, 1)):
            with pytest.raises(InputError, match=r"in use by another process \(reaudit\)"):
                command(*words)


def test_a_monitors_run_is_refused_with_what_to_do_instead(tmp_path):
    Monitor(tmp_path, label="y").close()
    with pytest.raises(InputError, match=r"never stores a model.*privdrift audit"):
        reaudit(tmp_path)


def test_every_attack_that_showed_the_leak_must_be_faced_and_not_only_the_worst(out):
    worst = "support.reaudits:first_only"
    assert reaudit(out, 1, "--attacks", f"{worst},{ORACLE}")[0] == 3
    assert reaudit(out, 3, "--attacks", worst)[1][3]["reaudit"] == "within budget"
    assert f"reaudit DIR 3 --attacks {ORACLE}`" in said(command("check", out, 3))


def test_an_attack_that_the_monitor_made_on_cohorts_alone_has_not_been_faced(tmp_path):
    run_jobs(tmp_path, *HARMLESS, f"monitor.attacks={LATE}")
    assert checks(tmp_path, 1) == [0]
    assert reaudit(tmp_path, 3, "--attacks", LATE)[0] == 3
    assert checks(tmp_path, 1) == [4]
