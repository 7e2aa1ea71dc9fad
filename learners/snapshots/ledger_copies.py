"""Privacy ledgers copied to the bucket, so that losing a disk never forgets what was spent."""

import re
from pathlib import Path

from filelock import FileLock

from ...streams.formats import Format
from ...streams.storage.bucket import BucketPath
from ...streams.storage.checksums import dump_sealed, load_sealed, naming_damage
from ...streams.storage.lease import Lease
from ..private.settings import LEDGERS

FORMAT = Format()
_NAME = re.compile(r"[0-9a-f]{16}\.json")
_REMEDY = (
    "Restore it from a backup. If no weights newer than the last sound snapshot have left this "
    "run, delete it instead."
)


def copy_ledgers(folder: Path, model_set: str, lease: Lease) -> None:
    """All in the folder. Where both model sets share one, the other's do no harm."""
    files = sorted(file for file in (folder / LEDGERS).glob("*.json") if _NAME.fullmatch(file.name))
    if files:
        ledgers = {file.name: file.read_text(errors="replace") for file in files}
        sealed = dump_sealed({"ledgers": ledgers}, FORMAT)
        lease.write(f"{LEDGERS}/{model_set}.json", sealed.decode())


def restore_ledgers(folder: Path, model_set: str, root: BucketPath) -> None:
    """Take each copy that has spent more than the folder's own ledger."""
    from ..private.accountant import Account
    from ..private.ledger import Ledger

    file = root / LEDGERS / f"{model_set}.json"
    if (found := file.get()) is None:
        return
    with naming_damage(f"the copy of the privacy ledgers {file}", _REMEDY):
        ledgers = load_sealed(found.content, FORMAT, str(file))["ledgers"]
        if not all(map(_NAME.fullmatch, ledgers)):
            raise ValueError("it names a file that is no ledger")
        copies = {name: Account.parse(text.encode(), str(file)) for name, text in ledgers.items()}

    # The other model set may be starting in the same folder, with older copies of these.
    with FileLock(folder / "locks" / LEDGERS):
        for name, copy in copies.items():
            ledger = Ledger(folder / LEDGERS / name)
            if (own := ledger.read()) is None or copy.progress() > own.progress():
                ledger.write(copy)
