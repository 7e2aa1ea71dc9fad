from dataclasses import dataclass

import pytest

from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from support.prometheus import opener
from support.runs import ROOT
from support.surface import INTERNAL, described, pinned, surface


def test_nothing_that_was_released_is_gone_or_changed():
    assert sorted(pinned() - surface()) == []


def test_nothing_is_public_by_accident():
    """If an addition is meant, pin it: `cd tests && python -m support.surface`."""
    assert sorted(surface() - pinned()) == []


def test_what_is_left_out_as_internal_is_named_in_the_docs():
    page = (ROOT / "docs/compatibility.md").read_text()
    assert [name for name in INTERNAL if f"`{name.split('.', 2)[2]}`" not in page] == []


def test_the_routes_answer():
    with serving(Gauges("pinned"), lambda: "the report", "127.0.0.1", 0) as url:
        pages = {path: opener.open(url + path).read() for path in ("/", "/metrics", "/healthz")}
    assert (pages["/"], pages["/healthz"]) == (b"the report", b"ok\n")
    assert b'privdrift_monitor_start_timestamp_seconds{run="pinned"}' in pages["/metrics"]


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, c=2: 0, False),
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a, c=2, b=1: 0, True),
        (lambda a, b=1, *, c: 0, True),
        (lambda a, *, b=1: 0, True),
        (lambda a, b=2: 0, True),
        (lambda a, b: 0, True),
        (lambda z, b=1: 0, True),
        (lambda a: 0, True),
    ],
)
def test_the_pin_tells_a_break_from_an_addition(later, breaks):
    assert bool(set(described("f", lambda a, b=1: 0)) - set(described("f", later))) == breaks


def test_the_pin_covers_fields_and_methods():
    @dataclass
    class Thing:
        size: int

        def grow(self, by=1): ...

    wanted = {"python T.size", "python T takes size at 1", "python T.grow takes by=1 at 1"}
    assert wanted <= set(described("T", Thing))
