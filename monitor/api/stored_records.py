"""The records that the record store holds, read back for one audit."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...streams.batch import Array, Batch
from ...streams.columns.convert import convert
from ...streams.columns.layout import Layout
from ...streams.ingest.waiting import WaitCounts, WaitingRoom
from .forms import Form
from .handover import ARRIVAL, AUDITED, NOTES, PRIORITY, SERIAL
from .incoming import asked_keys, id_keys
from .late_labels import count_missed
from .record_store import RecordStore


@dataclass(frozen=True, eq=False)
class StoredRecords:
    rows: pa.Table
    """The user's own columns and the `NOTES`, in the order of their serial numbers."""
    earlier: Array
    """Whose unit is older than the run. That can come to light after a row was handed over."""
    older_than_run: bool
    """Whether any unit is."""
    layout: Layout
    form: Form
    features: list[str]
    handovers: int
    asked: bool
    """Whether the user has ever learned which records may train."""
    unasked: Array
    """Which audited rows the user never asked about."""
    viewed: bool
    """Whether the roles were handed out, so that others may have asked about those rows."""
    clashes: int
    edited: Array
    """Which audited rows came again with other values or another label."""
    rejected: list[str]
    joins: list[int]
    """The handovers since the last audit that only gave labels to earlier records."""
    waits: WaitCounts | None
    missed: int
    """Records whose labels are known, but expired, came too late or were never handed over."""

    @staticmethod
    def read(store: RecordStore) -> "StoredRecords":
        rows = store.rows()
        units, audited = rows[PRIORITY].to_numpy(), rows[AUDITED].to_numpy()
        unasked = audited & (rows[ARRIVAL].to_numpy() > store.get("unchecked", 0))
        layout = Layout.parse(store.get("layout"))
        edited, room = np.zeros_like(audited), WaitingRoom.existing(store.db)
        if audited.any():
            records = convert(rows.filter(audited).drop_columns(list(NOTES)), layout).batch
            keys = units[audited], asked_keys(units[audited], records, layout)
            unasked[audited] &= ~(store.asked(keys[0]) | store.asked(keys[1]))
            if records.id is not None:
                edited[audited] = store.edited(id_keys(records.id, True))
                if room:  # A joined record has the features that first came without its label.
                    edited[audited] |= store.edited(id_keys(records.id, False))
        return StoredRecords(
            rows,
            store.earlier(units),
            store.has_earlier(),
            layout,
            Form.parse(store.get("form")),
            store.get("features"),
            store.get("handovers"),
            store.get("asked", False),
            unasked,
            store.get("viewed", False),
            store.get("clashes", 0),
            edited,
            store.rejected(),
            store.get("joins", []),
            room and room.waits(),
            count_missed(store),
        )

    def note(self, name: str) -> Array:
        return self.rows[name].to_numpy()

    def raw(self, places: Array) -> pa.Table:
        return self.rows.take(places).drop_columns(list(NOTES))

    def records(self, places: Array) -> Batch:
        """Each carries its serial number through the pool, for `places` to find it by."""
        batch = convert(self.raw(places), self.layout).batch
        return replace(batch, attributes={**batch.attributes, SERIAL: self.note(SERIAL)[places]})

    def places(self, records: Batch) -> Array:
        if not len(records):
            return np.empty(0, int)
        return np.searchsorted(self.note(SERIAL), records.attributes[SERIAL].astype(np.int64))

    def unaudited(self) -> Array:
        """The rows that a reference may train on. The membership coin has no say in it."""
        return ~self.note(AUDITED) | self.earlier

    def for_reference(self) -> pa.Table:
        places = np.flatnonzero(self.unaudited())
        return self.raw(places[self.records(places).labelled])
