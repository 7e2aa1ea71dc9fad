import math

import pytest

from privdrift.attacks.spending import alpha_spent


def test_the_parts_add_up_to_less_than_alpha():
    spent = sum(alpha_spent(0.05, audit) for audit in range(1, 10_001))
    assert spent == pytest.approx(0.05 * (1 - 1 / math.log2(10_002)))


def test_a_very_late_audit_still_has_its_part():
    slope = math.log(2) / (1e15 * math.log(1e15) ** 2)
    assert alpha_spent(1, 10**15) / slope == pytest.approx(1)
