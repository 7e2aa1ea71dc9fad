"""Who may train, for processes that have only ids and cannot open the run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...streams.batch import Array
from ...streams.columns.cells import as_piece, canonical, column_of
from ...streams.errors import InputError
from ...streams.holdout import Dealer
from .arrays import as_numpy, to_column
from .columns import check_ids


@dataclass(frozen=True, eq=False)
class TrainingRoles:
    """What `Monitor.roles()` returns. It pickles, and needs neither the folder nor its lock.

    It holds the secret of who is a member, so guard it as you do the run folder.
    """

    _dealer: Dealer = field(repr=False)
    _column: str
    _earlier: Array = field(repr=False)
    """The priorities of the units that are older than the run."""
    _missing: tuple[str, ...] = field(repr=False)

    def may_train(self, ids: Any, *, reference: bool = False) -> NDArray[np.bool_]:
        """As `Monitor.may_train`, for values of the run's `group` column, or else of its `id`.

        One value gives one boolean.
        """
        single = np.ndim(ids) == 0
        values = as_numpy(ids).reshape(1) if single else ids
        if np.ndim(values) != 1:
            raise InputError(f"give one value of {self._column!r} for each record, not a table.")
        table = pa.table({self._column: to_column(self._column, values)[0]})
        check_ids(table, [self._column])
        units = canonical(column_of(as_piece(table), self._column), self._missing)
        if units.null_count:
            raise InputError(
                f"{units.null_count:,} records have no {self._column!r}, so their roles cannot be "
                "told from it. Ask Monitor.may_train about them, or leave them out."
            )
        roles = self._dealer.roles(units.to_numpy(zero_copy_only=False))
        barred = roles.audited if reference else roles.holdout
        allowed = ~barred | np.isin(roles.priority, self._earlier)
        return allowed[0] if single else allowed
