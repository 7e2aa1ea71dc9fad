from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from privdrift.monitor.pool.test_sample import draw_test_records
from privdrift.monitor.stability.evaluation import Draw
from privdrift.monitor.stability.settings import ProbeSettings
from support.domains import SOURCES, evaluation
from support.streams import numbered


def drawn(batches, size):
    draw = Draw(ProbeSettings(sample=size))
    assert len(list(draw.noting(batches))) == len(batches)
    return draw.sample(lambda: batches)


def test_the_sample_is_bounded_and_keeps_matches_whole_in_any_order():
    train, tests = (replace(batch, group=None) for batch in evaluation())
    whole = drawn([train, tests], 402)
    pieces = drawn([tests[tests.domain == d] for d in set(tests.domain)] + [train], 402)
    assert list(Counter(whole["test"].match).values()) == [4] * 100
    assert len(whole["train"]) == 402
    assert sorted(whole["test"].content()) == sorted(pieces["test"].content())


def test_matches_that_many_records_share_keep_their_proportions():
    tests = replace(evaluation(2000)[1], group=None, match=np.arange(8000) // 4 % 5)
    counts = Counter(drawn([tests], 2000)["test"].match)
    assert list(counts.values()) == pytest.approx([400] * 5, abs=60)


def test_one_huge_group_still_gives_a_sample():
    tests = replace(evaluation()[1], group=np.zeros(1600), match=None)
    assert len(drawn([tests], 100)["test"]) == 100


def test_ordinary_records_are_not_read_again():
    draw = Draw(ProbeSettings())
    assert len(list(draw.noting([numbered(0, 5), numbered(5, 10)]))) == 2
    assert draw.sample(lambda: pytest.fail("a second pass")) == {}


def test_the_uniform_protocol_sees_only_the_sources_test_records():
    tests = draw_test_records(evaluation(), 4000, SOURCES)
    assert Counter(zip(tests.split, tests.domain, strict=True)) == {
        ("test", domain): 400 for domain in SOURCES
    }
