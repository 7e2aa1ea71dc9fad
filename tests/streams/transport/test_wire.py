import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from privdrift.streams import Batch, InputError, RunError
from privdrift.streams.transport import wire

IMAGES = Batch(
    np.arange(2 * 4 * 4 * 3, dtype=np.uint8).reshape(2, 4, 4, 3),
    np.array([3, 1]),
    id=np.array(["Zoë", "=1+1"]),
    group=np.array(["a", "a"]),
    attributes={"x": np.array(["left", ""])},
)


@pytest.mark.parametrize("batch", [IMAGES, IMAGES[::-1], Batch(np.eye(3), np.arange(3))])
def test_records_arrive_as_they_were_sent(batch):
    message = wire.decode(wire.encode(wire.WireMessage("records", 7, batch, {"a": 1})), "here")
    assert (message.kind, message.sequence, message.fields) == ("records", 7, {"a": 1})
    assert message.batch.x.dtype == batch.x.dtype
    np.testing.assert_equal(vars(message.batch), vars(batch))


@given(st.data())
def test_a_cut_or_foreign_message_is_refused_with_its_place(data):
    whole = wire.encode(wire.WireMessage("records", 0, IMAGES))
    value = data.draw(st.binary(max_size=40) | st.integers(0, 400).map(lambda n: whole[:n]))
    with pytest.raises(RunError, match="offset 3"):
        wire.decode(value, "offset 3")


def test_a_newer_format_asks_for_an_upgrade():
    value = wire.encode(wire.WireMessage("end", 0)).replace(b'"format": 2', b'"format": 3')
    with pytest.raises(InputError, match="Upgrade"):
        wire.decode(value, "here")
