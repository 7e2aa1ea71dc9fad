"""Deletes old audits and their files in `outputs/`, for the monitor and for a user's own loop."""

from collections.abc import Iterable
from pathlib import Path

from ...streams.errors import RunError
from .history import History


def kept_snapshots_of(history: History, wanted: Iterable[int]) -> set[int]:
    """The snapshots that stay however old they are, with the `wanted` ones."""
    return history.kept_snapshots().numbers() | history.possible_baselines() | set(wanted)


def sweep_audits(run: Path, history: History, newest: int, kept: set[int], limit: int) -> None:
    """Of the snapshots up to number `limit`, only the `newest` audits and those `kept` stay."""
    if (probed := history.kept_snapshots().probed) is not None:
        kept = kept | {probed}
    through = history.forget(newest, kept, limit)
    try:
        # All that are due, and not only those just forgotten: a crash may have come between.
        for path in run.glob("outputs/*.parquet"):
            if path.stem.isdecimal() and int(path.stem) <= through and int(path.stem) not in kept:
                path.unlink(missing_ok=True)
        # That of an audit which was killed, and then skipped.
        for draft in run.glob("outputs/.*.draft"):
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(
            f"cannot delete old files in {run / 'outputs'}: {error.strerror or error}. Check that "
            "the monitor may write there."
        ) from error
