"""The account as a file of its own, written before a pass's weights can leave the learner.

A snapshot holds the account too, but a federated client's reply leaves before there is one.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...streams.errors import RunError
from ...streams.seeds import derive_key
from ...streams.storage.atomic import make_folder, write_atomically
from ...streams.storage.checksums import naming_damage
from .accountant import Account
from .settings import LEDGERS

_REMEDY = (
    "Restore it from a backup. If no weights newer than the last snapshot have left this run, "
    "delete it instead."
)


@dataclass(frozen=True)
class Ledger:
    path: Path

    @staticmethod
    def of(folder: Path, key: bytes) -> "Ledger":
        """Every model and every client has a key of its own."""
        return Ledger(folder / LEDGERS / f"{derive_key(key, 'ledger').hex()[:16]}.json")

    def read(self) -> Account | None:
        with naming_damage(f"the privacy ledger {self.path}", _REMEDY), suppress(FileNotFoundError):
            return Account.parse(self.path.read_bytes(), str(self.path))
        return None

    def write(self, account: Account) -> None:
        try:
            make_folder(self.path.parent)
            write_atomically(self.path, account.dump())
        except OSError as error:
            raise RunError(
                f"cannot write the privacy ledger {self.path}: {error.strerror}. Mend the cause "
                "and run the command again."
            ) from error
