import hashlib
import hmac

import numpy as np
import pytest
from scipy import stats

from privdrift.streams import Batch
from privdrift.streams.holdout import Holdout, HoldoutSettings


def records(count, **columns):
    return Batch(np.arange(count).reshape(-1, 1), np.zeros(count, int), **columns)


def holdout(key=b"key", **settings):
    return Holdout(key, HoldoutSettings(**settings))


def test_roles_follow_the_documented_hash():
    units = [f"unit-{n}" for n in range(300)] + ["Zoë", ""]
    roles = holdout(share=0.2).roles(records(len(units), id=np.array(units)))
    key = hmac.new(b"key", b"roles", hashlib.sha256).digest()
    for row, unit in enumerate(units):
        digest = hmac.new(key, unit.encode(), hashlib.sha256).digest()
        audited = int.from_bytes(digest[:8]) / 2**64 < 0.4
        assert roles.audited[row] == audited
        assert roles.member[row] == (audited and digest[8] >= 128)


def test_shares_are_80_10_10_and_the_coin_is_independent_of_the_rest():
    batch = records(40_000, id=np.arange(40_000))
    roles = holdout().roles(batch)
    assert roles.member.mean() == pytest.approx(0.1, abs=0.006)
    assert roles.holdout.mean() == pytest.approx(0.1, abs=0.006)
    sides = roles.priority[roles.member], roles.priority[roles.holdout]
    assert stats.ks_2samp(*sides).pvalue > 0.001
    coins = holdout().online_coins(roles.unit, 0)
    assert coins[roles.member].mean() == pytest.approx(0.5, abs=0.03)
    assert coins[roles.holdout].mean() == pytest.approx(0.5, abs=0.03)


def test_online_references_come_in_opposite_pairs_and_pairs_differ():
    units = np.array([str(n) for n in range(2000)], dtype=object)
    first, second, third = (holdout().online_coins(units, number) for number in range(3))
    assert (first ^ second).all()
    assert (first == third).mean() == pytest.approx(0.5, abs=0.05)


def test_the_group_outranks_the_id_and_match_changes_nothing():
    groups = np.arange(1000) // 10
    plain = holdout(share=0.3).roles(records(1000, id=np.arange(1000), group=groups))
    matched = holdout(share=0.3).roles(records(1000, group=groups, match=np.arange(1000) % 3))
    assert (plain.member.reshape(100, 10) == plain.member[::10, None]).all()
    assert (plain.member == matched.member).all()


def test_content_as_the_unit_gives_copies_one_role():
    batch = Batch(np.tile(np.arange(500), 2)[:, None], np.zeros(1000, int), id=np.arange(1000))
    by_id, by_content = (
        holdout(share=0.5, unit=u).roles(batch).member for u in ("auto", "content")
    )
    assert (by_id[:500] != by_id[500:]).any()
    assert (by_content[:500] == by_content[500:]).all()


def test_another_key_deals_other_roles():
    batch = records(2000, id=np.arange(2000))
    one, other = (holdout(key, share=0.5).roles(batch).member for key in (b"a", b"b"))
    assert (one == other).mean() == pytest.approx(0.5, abs=0.05)
