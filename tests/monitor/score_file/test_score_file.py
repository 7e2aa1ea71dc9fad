import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy.special import log_softmax, softmax
from sklearn.metrics import roc_auc_score

from privdrift.attacks import Attack
from privdrift.attacks.evidence import Evidence
from privdrift.attacks.scores import ATTACKS, loss_of, margin
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.score_file import reader
from privdrift.monitor.score_file.audit import audit_score_file
from privdrift.monitor.score_file.columns import ColumnNames
from privdrift.monitor.score_file.reader import ScoredRecords, ScoreFile, read_score_file
from privdrift.monitor.score_file.writer import write_exposed, write_outputs
from privdrift.streams.errors import InputError
from privdrift.streams.tables import decoding
from privdrift.streams.tasks.classification import Classification

RNG = np.random.default_rng(0)
ROWS = 600
MEMBER = RNG.random(ROWS) < 0.5
LABELS = RNG.integers(3, size=ROWS)
REFERENCE = RNG.normal(size=(ROWS, 3)) + 2 * np.eye(3)[LABELS]
LOGITS = REFERENCE + RNG.normal(scale=0.3, size=(ROWS, 3)) + np.eye(3)[LABELS] * MEMBER[:, None]
LOSS, REF_LOSS = (-log_softmax(z, axis=1)[np.arange(ROWS), LABELS] for z in (LOGITS, REFERENCE))
LOSS_AUC = roc_auc_score(MEMBER, -LOSS)
OUTPUT_ATTACKS = {"loss", "confidence", "entropy", "modified_entropy", "correctness"}


def table(**columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


def spread(prefix, values, classes="012"):
    return {prefix + name: column for name, column in zip(classes, values.T, strict=True)}


def audit_path(path, **names):
    return list(audit_score_file(read_score_file(path, ColumnNames(**names)), AlertSettings()))


def auc(findings, attack="loss", cohort="all"):
    return findings.one("mia_auc", attack=attack, cohort=cohort).value


def attacks(findings):
    return {reading.labels["attack"] for reading in findings.select("mia_auc")}


@pytest.fixture
def audit(tmp_path):
    def audit(text, **names):
        (tmp_path / "scores").write_text(text)
        return audit_path(tmp_path / "scores", **names)

    return audit


@pytest.mark.parametrize(
    "words",
    [
        *("1/0", "1.0/0.0", "TRUE/False", " Yes/no ", "member/non-member", "Member/Non Member"),
        *("train/test", "IN/out"),
    ],
)
def test_every_spelling_of_membership_gives_scikit_learns_auc(audit, words):
    [findings] = audit(table(member=np.where(MEMBER, *words.split("/")), loss=LOSS))
    assert auc(findings) == pytest.approx(LOSS_AUC, abs=1e-12)
    assert findings.verdict.weak
    assert "drawn alike" in findings.warnings[0]


def test_a_score_is_higher_for_members(audit):
    [findings] = audit(table(member=MEMBER, score=-LOSS))
    assert attacks(findings) == {"score"} == {findings.verdict.attack}
    assert auc(findings, "score") == pytest.approx(LOSS_AUC, abs=1e-12)


def test_an_infinite_loss_is_the_worst_score_and_few_rows_still_give_an_estimate(audit):
    [findings] = audit("member,loss\n1,0.1\n1,inf\n0,1e300\n0,Infinity\n")
    reading = findings.one("mia_auc", cohort="all")
    assert (reading.value, reading.low) == (2.5 / 4, None)
    assert findings.verdict.status == "inconclusive"


@pytest.mark.parametrize("form", ["logit", "prob", "named", "lists", "npz"])
def test_class_outputs_enable_every_attack_that_needs_no_reference(audit, tmp_path, form):
    if form == "npz":
        np.savez(tmp_path / "scores.npz", member=MEMBER, label=LABELS, logits=LOGITS)
        [findings] = audit_path(tmp_path / "scores.npz")
    elif form == "lists":
        rows = zip(MEMBER.tolist(), LABELS.tolist(), softmax(LOGITS, 1).tolist(), strict=True)
        lines = (json.dumps({"member": m, "label": y, "probs": p}) for m, y, p in rows)
        [findings] = audit("\n".join(lines))
    else:
        columns = {
            "logit": {"label": LABELS * 1.0, **spread("logit_", LOGITS[:, ::-1], "210")},
            "prob": {"label": LABELS, **spread("prob_", softmax(LOGITS, axis=1))},
            "named": {"Label": np.array(list("XyZ"))[LABELS], **spread("Logit ", LOGITS, "xYz")},
        }[form]
        [findings] = audit(table(member=MEMBER, **columns))
    assert attacks(findings) == OUTPUT_ATTACKS | {"class_threshold", "trained", "learned"}
    assert auc(findings) == pytest.approx(LOSS_AUC, abs=1e-12)
    confidence = roc_auc_score(MEMBER, softmax(LOGITS, axis=1).max(axis=1))
    assert auc(findings, "confidence") == pytest.approx(confidence, abs=1e-12)
    by_class = [roc_auc_score(MEMBER[y == LABELS], -LOSS[y == LABELS]) for y in range(3)]
    found = [reading.value for reading in findings.select("mia_class_auc", attack="loss")]
    assert sorted(found) == pytest.approx(sorted(by_class), abs=1e-12)


def test_rounded_probabilities_tie_and_the_order_of_columns_changes_nothing(audit):
    rounded = softmax(LOGITS, axis=1).round(2)
    columns = {"member": MEMBER, "label": LABELS, **spread("prob_", rounded)}
    [forward], [backward] = audit(table(**columns)), audit(table(**dict(reversed(columns.items()))))
    expected = roc_auc_score(MEMBER, rounded[np.arange(ROWS), LABELS])
    assert auc(forward) == pytest.approx(expected, abs=1e-12)
    assert [r.value for r in forward.readings] == [r.value for r in backward.readings]


def test_probabilities_that_round_to_one_are_told_apart_by_the_other_classes(audit):
    [findings] = audit("member,label,prob_a,prob_b\n1,a,1,1e-30\n0,a,1,1e-20\n0,a,0.9,0.1\n")
    assert auc(findings) == 1


def test_a_reference_loss_makes_the_monitors_rmia_the_primary_attack(audit):
    [findings] = audit(table(member=MEMBER, loss=LOSS, ref_loss=REF_LOSS))
    evidence = Evidence(LOGITS, LABELS, offline=margin(REFERENCE, LABELS)[None])
    expected = roc_auc_score(MEMBER, ATTACKS["rmia_offline"].score(evidence))
    assert auc(findings, "rmia_offline") == pytest.approx(expected, abs=1e-12)
    assert (findings.verdict.attack, findings.verdict.weak) == ("rmia_offline", False)


def test_flags_map_other_names(audit):
    text = table(split=MEMBER, y=LABELS, member=LABELS, **spread("p", softmax(LOGITS, axis=1)))
    [findings] = audit(text, roles={"member": "Split", "label": "y"}, prefixes={"prob": "p"})
    assert auc(findings) == pytest.approx(LOSS_AUC, abs=1e-12)
    [findings] = audit(table(member=MEMBER, loss=LOSS, score=LOSS), roles={"score": "score"})
    assert attacks(findings) == {"score"}


def test_cohorts_are_compared_among_themselves(audit):
    [findings] = audit(table(member=MEMBER, loss=LOSS + 10 * LABELS, cohort=LABELS))
    for cohort in range(3):
        expected = roc_auc_score(MEMBER[cohort == LABELS], -LOSS[cohort == LABELS])
        assert auc(findings, cohort=str(cohort)) == pytest.approx(expected, abs=1e-12)
    assert auc(findings) == pytest.approx(LOSS_AUC, abs=0.01)


def test_snapshots_are_audited_in_natural_order_and_a_rise_alerts(audit):
    history = audit(
        table(
            snapshot=np.repeat([10, 9], ROWS),
            id=np.tile(np.arange(ROWS), 2),
            member=np.tile(MEMBER, 2),
            loss=np.concatenate([LOSS, REF_LOSS]),
        )
    )
    assert [findings.snapshot for findings in history] == ["9", "10"]
    assert history[0].alerts == []
    assert "mia_rise" in {alert.kind for alert in history[1].alerts}
    rise = LOSS_AUC - roc_auc_score(MEMBER, -REF_LOSS)
    assert history[1].one("privacy_drift", cohort="all").value == pytest.approx(rise)


def test_rows_that_share_an_id_count_once(audit):
    [findings] = audit("id,member,loss\na,1,0\na,1,4\nb,0,3\nc,0,1\n")
    assert findings.one("audit_records", role="member").value == 1
    assert auc(findings) == 0.5
    assert any("4 rows have only 3 ids" in warning for warning in findings.warnings)


def test_an_id_may_change_sides_between_snapshots(audit):
    history = audit("snapshot,id,member,loss\nb,x,0,1\nb,y,1,0\na,x,1,1\na,y,0,0\n")
    assert [(findings.snapshot, auc(findings)) for findings in history] == [("b", 1), ("a", 0)]


def test_only_label_mixes_that_differ_are_warned_of(audit):
    def warned(labels):
        [findings] = audit(table(member=MEMBER, loss=LOSS, label=labels))
        return any("label mixes" in warning for warning in findings.warnings)

    assert warned(np.where(MEMBER & (np.arange(ROWS) % 3 == 0), 0, LABELS))
    assert not warned(LABELS)
    assert not warned(np.arange(ROWS) % 150)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("member,loss\n1,0.1\n1,0.2\n", "row 2, column 'member': there are no non-members"),
        ("member,loss,snapshot\n1,1,a\n0,1,a\n0,1,b\n", "row 4.*no members in snapshot 'b'"),
        ("member,loss\n1,0.1\n0,nan\n", "row 3, column 'loss': 'nan' is not a number"),
        ("member,score\n1,0.1\n0,\n", "row 3, column 'score': the cell is empty"),
        ("member,loss\n1,-inf\n0,1\n", "row 2.*minus infinity"),
        ("member,loss\n1,1\nmaybe,1\n", "row 3, column 'member': 'maybe' does not say"),
        ("member,loss\n1,1\n-1,1\n", "row 3, column 'member': '-1' does not say"),
        ("member,loss\n1,1\n0.5,1\n", "row 3, column 'member': '0.5' does not say"),
        ("id,member,loss\na,1,1\nb,0,1\na,0,1\n", "row 4, column 'id': 'a' is both.*row 2"),
        ("id,member,loss\na,1,1\n,0,1\n", "row 3, column 'id': the cell is empty"),
        ("member,loss,ref_loss\n1,1,1\n0,1,-2\n", "row 3, column 'ref_loss'.*negative"),
        ("member,label,prob_a,prob_b\n1,a,0.5,0.5\n0,a,0.5,0.4\n", "row 3.*sum to 0.9, not to 1"),
        ("member,label,prob_a,prob_b\n1,a,2,-1\n", "row 2, column 'prob_a'.*from 0 to 1"),
        ("member,label,logit_0,logit_1\n1,-1,0,0\n", "row 2, column 'label': '-1' is not one"),
        ("member,label,logit_Ab,logit_aB\n1,ab,0,0\n", "row 2, column 'label': 'ab' is not one"),
        ("member,label,logit_0,logit_1\n1,0,0,inf\n", "row 2, column 'logit_1'.*plus infinity"),
        ("member,label,logit_0,logit_1\n1,0,-inf,-inf\n", "row 2: every logit"),
        ("member,label,prob_1\n1,1,1\n", "column 'prob_1': this is the only class"),
        ("member,prob_0,prob_1\n1,1,0\n", "need a column 'label'"),
        ("member,loss,score\n1,1,1\n", "both a column 'loss' and a column 'score'"),
        ("is_member,loss\n1,1\n", "no column 'member'. Did you mean 'is_member'.*--member"),
        ("member,nll\n1,1\n", "no column 'loss' or 'score'.*'member', 'nll'"),
        ("member,loss,snapshot\n1,1,1/2/2025\n0,1,2/1/2025\n", "column 'snapshot'.*day or"),
    ],
)
def test_bad_input_is_refused_with_its_row_and_cause(audit, text, message):
    with pytest.raises(InputError, match=message):
        audit(text)


def test_a_key_that_appears_late_in_json_lines_is_not_overlooked(audit, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_SIZE", 64)
    with pytest.raises(InputError, match="other keys"):
        audit('{"member": 1, "loss": 1}\n' * 20 + '{"member": 0, "loss": 1, "cohort": "b"}\n')


def test_files_past_the_limits_are_refused(audit, monkeypatch):
    with pytest.raises(InputError, match=r"row 2002.*limit of 2,000 cohorts"):
        audit("member,loss,cohort\n" + "".join(f"1,1,{name}\n" for name in range(2001)))
    monkeypatch.setattr(reader, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 values"):
        audit(table(member=MEMBER, loss=LOSS))


@pytest.mark.parametrize("name", ["outputs.csv", "outputs.parquet"])
def test_exported_outputs_read_back_as_they_were(tmp_path, name):
    ids = np.array([f"=cmd|{row}" for row in range(ROWS)], dtype=object)
    cohort = np.array(["-1", '@a,"b"'], dtype=object)[np.arange(ROWS) % 2]
    classes, logits = ["1,5", "_dog", "+cat"], LOGITS.astype(np.float32)
    logits[0, 0] = -np.inf
    write_outputs(
        tmp_path / name,
        ids=ids,
        member=MEMBER,
        cohort=cohort,
        labels=np.array(classes)[LABELS],
        outputs={f"logit_{name}": logits[:, at] for at, name in enumerate(classes)},
        ref_loss=loss_of(margin(REFERENCE, LABELS)),
        snapshot="12",
    )
    file = read_score_file(tmp_path / name)
    [records] = file.snapshots
    assert (records.snapshot, file.classes) == ("12", classes)
    assert {name: rows[0] for name, rows in records.cohorts.items()} == {"-1": 0, '@a,"b"': 1}
    found = [records.id, records.member, records.label, records.logits]
    np.testing.assert_equal(found, [ids, MEMBER, LABELS, logits])
    np.testing.assert_allclose(records.ref_loss, REF_LOSS)


def test_the_most_exposed_come_first_and_unscored_records_never(tmp_path):
    ids, scores = np.array(["a", "=b", "c", "d", "e"]), np.array([1, np.inf, np.nan, 2, -1])
    write_exposed(tmp_path / "exposed.csv", ids=ids, cohort=ids, scores=scores, count=3)
    with (tmp_path / "exposed.csv").open() as file:
        rows = [(row["rank"], row["id"], row["score"]) for row in csv.DictReader(file)]
    assert rows == [("1", "'=b", "inf"), ("2", "d", "2.0"), ("3", "a", "1.0")]


def test_label_mixes_that_differ_only_by_chance_are_rarely_warned_of():
    def warned(**columns):
        records = ScoredRecords("1", cohorts={}, loss=rng.random(len(columns["member"])), **columns)
        file = ScoreFile([records], list(map(str, range(300))), [], False, Classification())
        return "label mixes" in " ".join(next(audit_score_file(file, AlertSettings())).warnings)

    rng, person = np.random.default_rng(0), np.repeat(np.arange(100), 20)
    ids = person.astype(str).astype(object)
    people = [
        warned(member=person < 50, id=ids, label=rng.integers(5, size=100)[person])
        for _ in range(20)
    ]
    long_tail = [
        warned(member=np.arange(3000) < 20, label=rng.zipf(1.5, 3000) % 100) for _ in range(40)
    ]
    # At level 0.01, three or more of 60 have a chance of 2%.
    assert sum(people + long_tail) < 3
    assert warned(member=person < 50, id=ids, label=person // 50)


def test_a_logit_column_that_is_no_records_label_is_pointed_out(audit):
    columns = {"member": MEMBER, "label": LABELS, **spread("logit_", LOGITS)}
    assert len(audit(table(**columns))[0].warnings) == 1
    [findings] = audit(table(**columns, logit_max=LOGITS.max(axis=1)))
    assert "Column 'logit_max' counts as a class's logit" in findings.warnings[1]


def test_a_file_whose_losses_are_all_the_same_is_warned_of(audit):
    [findings] = audit(table(member=MEMBER, loss=np.full(ROWS, np.inf)))
    assert "every record the same score" in findings.warnings[1]


def test_an_attack_that_fails_costs_only_its_own_readings(tmp_path, monkeypatch):
    rows = (f"{n % 2},{n % 3 > 0:d},{n / 7},{n % 5}" for n in range(200))
    (path := tmp_path / "scores.csv").write_text("\n".join(["member,label,logit_0,logit_1", *rows]))
    (whole,) = audit_score_file(read_score_file(path, ColumnNames()), AlertSettings())
    monkeypatch.setitem(ATTACKS, "entropy", Attack(lambda _: 1 / 0))
    (found,) = audit_score_file(read_score_file(path, ColumnNames()), AlertSettings())
    attacks = [{r.labels["attack"] for r in each.select("mia_auc")} for each in (whole, found)]
    assert attacks[0] - attacks[1] == {"entropy"}
    assert "The probe attack:entropy failed: ZeroDivisionError: division by zero" in found.warnings
    assert found.verdict.status == whole.verdict.status


def test_a_leak_that_large_losses_hide_from_rmia_is_over_budget(audit):
    random = np.random.default_rng(0)
    member, reference = np.arange(4000) % 2, random.uniform(4, 9, 4000)
    loss = reference + random.normal(0, 0.2, 4000) - 0.2 * member
    [findings] = audit(table(member=member, loss=loss, ref_loss=reference))
    assert auc(findings, "rmia_offline") < 0.56
    assert auc(findings, "loss_difference") == pytest.approx(
        roc_auc_score(member, reference - loss)
    )
    assert auc(findings, "learned") > 0.7
    assert findings.verdict.status == "over budget"


def test_outputs_in_the_wrong_order_of_classes_block_the_pass(audit):
    random = np.random.default_rng(0)
    label, member = random.integers(3, size=(2, 6000))
    logits = 4 * np.eye(3)[(label + 1) % 3] + random.normal(size=(6000, 3))
    [findings] = audit(table(member=member % 2, label=label, **spread("logit_", logits)))
    assert findings.verdict.status == "inconclusive"
    assert "far fewer than guessing" in findings.verdict.reason


@pytest.mark.parametrize(
    ("names", "leaking", "status", "guessed"),
    [
        (["run-9", "run-10"], 0, "within budget", False),
        (["b", "a"], 0, "within budget", True),
        (["run-10", "run-9"], 0, "inconclusive", True),
        (["W52", "W01"], 1, "over budget", True),
        (["W52", "W01"], None, "within budget", True),
        (["1.10", "1.9"], 0, "inconclusive", True),
        (["2025.10", "2025.9"], 0, "inconclusive", True),
        (["v1.10.0", "v1.9.0"], 0, "inconclusive", True),
        (["01312025", "12312024"], 0, "inconclusive", True),
        (["1312025", "12312024"], 0, "inconclusive", True),
        (["at-020125", "at-311224"], 0, "inconclusive", True),
        (["1,000", "750"], 0, "inconclusive", True),
        (["1.000", "750"], 0, "inconclusive", True),
        (["step 1,000", "step 750"], 0, "inconclusive", True),
        (["01.2025", "12.2024"], 0, "inconclusive", True),
        (["Q1 2025", "Q4 2024"], 0, "inconclusive", True),
        (["15.01.25", "31.12.24"], 0, "inconclusive", True),
        (["2025-W10", "2025-W9"], 0, "inconclusive", True),
        (["epoch=10-step=50.ckpt", "epoch=9-step=45.ckpt"], 0, "inconclusive", True),
        (["epoch=9-step=45.ckpt", "epoch=10-step=50.ckpt"], 0, "within budget", True),
        (["v1.9", "v2.0"], 0, "within budget", True),
        (["checkpoint-500", "final"], 0, "within budget", True),
        (["1.10", "1.9"], None, "within budget", True),
        (["0.5", "1.0"], 0, "within budget", False),
        (["90000", "100000"], 0, "within budget", False),
        (["20241231", "20250131"], 0, "within budget", False),
        (["31.12.2024", "13.01.2025"], 0, "within budget", False),
    ],
)
def test_a_guess_at_the_newest_snapshot_is_said_and_never_decides_a_pass(
    audit, names, leaking, status, guessed
):
    snapshot, member = np.repeat([0, 1], 2000), np.arange(4000) % 2
    loss = np.random.default_rng(0).random(4000) + (snapshot == leaking) * (1 - member)
    last = audit(
        table(snapshot=np.array([f'"{n}"' for n in names])[snapshot], member=member, loss=loss)
    )[-1]
    said = f"'{names[1]}' counts as the newest" in " ".join(last.warnings)
    assert (last.snapshot, last.verdict.status, said) == (names[1], status, guessed)


def test_a_column_of_parquet_that_plays_no_part_is_not_read(tmp_path):
    broken = pa.array([b"\xff"] * ROWS).view(pa.string())
    columns = {"Member": MEMBER, "label": LABELS, "note": broken} | spread("out ", LOGITS)
    pyarrow.parquet.write_table(pa.table(columns), path := tmp_path / "scores")
    assert auc(audit_path(path, prefixes={"logit": "out"})[0]) == pytest.approx(LOSS_AUC)


def test_one_snapshot_that_leaks_is_told_without_a_baseline_or_drift(audit):
    [found] = audit(table(member=MEMBER, loss=LOSS + ~MEMBER))
    said = " ".join([*found.warnings, *(alert.message for alert in found.alerts)]).lower()
    assert "over the budget" in said and "baseline" not in said and "drift" not in said
