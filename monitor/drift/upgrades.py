"""Reads the drift signals' state as earlier releases stored it."""

from typing import Any

import numpy as np

from ..packing import pack, unpack
from .tally import Tally


def to_series(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one reference and one episode for all features, and no variation or regimes."""
    concept = state["concept"] | {"episode": _episode(state["concept"]["episode"], named=False)}
    shifts = {name: _shift(state[name], name) for name in ("labels", "table", "images")}
    return state | shifts | {"concept": concept}


def _episode(old: dict[str, Any], *, named: bool) -> dict[str, Any]:
    values, firing = old["values"], {key: old[key] for key in ("message", "since", "unreported")}
    if old["message"] is None:
        return {"values": values}
    return {"values": values, "firing": {max(values, key=values.get) if named else "": firing}}


def _shift(old: dict[str, Any], name: str) -> dict[str, Any]:
    new = {"episode": _episode(old["episode"], named=True), "pending": old["pending"]}
    if not old["tallies"]:
        return new
    tallies = [Tally.of(size, np.atleast_2d(unpack(counts))) for size, counts in old["tallies"]]
    cuts = np.zeros(0, np.float32) if name == "labels" else unpack(old["cuts"])
    settling = np.full(len(tallies[0].sizes), old["settling"])
    references = cuts.T if name == "table" else cuts[None], settling, settling, tallies[0].sizes
    tracker = {
        "tallies": [tally.state() for tally in tallies],
        "references": [pack(array) for array in references],
    }
    return new | {"blocks": old["tests"] + 1, "trackers": [tracker]}
