import sqlite3
from contextlib import closing

import pytest

from privdrift.learners.snapshots.bundle import dump_bundle, load_bundle
from privdrift.streams import InputError
from privdrift.streams.formats import Format
from privdrift.streams.storage.checksums import dump_sealed, load_sealed
from privdrift.streams.storage.sqlite import has_format

FIRST = Format()
SECOND = Format(lambda fields: {"minutes": 60 * fields["hours"]})
THIRD = Format(*SECOND.upgrades, lambda fields: {"seconds": 60 * fields["minutes"]})


@pytest.mark.parametrize(
    ("format", "fields"),
    [(FIRST, {"hours": 2}), (SECOND, {"minutes": 120}), (THIRD, {"seconds": 7200})],
)
def test_a_value_gets_the_upgrades_that_came_after_it_in_turn(format, fields):
    assert THIRD.read(format.write(fields), "it") == {"seconds": 7200}
    assert load_sealed(dump_sealed(fields, format), THIRD, "it") == {"seconds": 7200}


@pytest.mark.parametrize("stored", [{"format": 3}, {"format": 0}, {"format": "1"}, {}])
def test_an_unknown_version_is_refused(stored):
    with pytest.raises(InputError, match=r"the timer has format .* up to 2\. Upgrade privdrift"):
        SECOND.read(stored, "the timer")


def test_damage_is_found_before_any_upgrade():
    damaged = dump_sealed({"hours": 2}, FIRST).replace(b'"hours": 2', b'"hours": 3')
    with pytest.raises(ValueError, match="checksum"):
        load_sealed(damaged, Format(pytest.fail), "it")


def test_an_upgrade_of_a_bundle_can_change_its_parts():
    renamed = Format(lambda old: {"parts": {"new": old["parts"]["old"]}, "round": old["step"]})
    stored = dump_bundle({"old": b"12"}, {"step": 3}, FIRST)
    assert load_bundle(stored, renamed, "it") == ({"new": b"12"}, {"round": 3})


def add_minutes(db):
    db.execute("ALTER TABLE timers ADD minutes")
    db.execute("UPDATE timers SET minutes = 60 * hours")
    return db


@pytest.fixture(params=[None, "DEFERRED"])
def db(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "file", isolation_level=request.param)) as db:
        db.executescript("CREATE TABLE timers AS SELECT 2 AS hours; PRAGMA user_version = 1")
        yield db


def contents(folder):
    with closing(sqlite3.connect(folder / "file")) as db:
        return [db.execute(q).fetchone() for q in ("PRAGMA user_version", "SELECT * FROM timers")]


def test_a_database_is_upgraded_once(db, tmp_path):
    for _ in range(2):
        assert has_format(db, Format(add_minutes), "it")
        assert contents(tmp_path) == [(2,), (2, 120)]


def test_a_database_whose_upgrade_fails_stays_as_it_was(db, tmp_path):
    with pytest.raises(sqlite3.OperationalError, match="duplicate column"):
        has_format(db, Format(add_minutes, add_minutes), "it")
    assert contents(tmp_path) == [(1,), (2,)]
