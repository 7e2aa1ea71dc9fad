"""The report of a run that goes on, which reads each audit only once."""

from ...monitor.history.history import History
from .digest import Digest
from .page import draw


class LiveReport:
    """Serves one thread at a time."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._drawn: tuple[Digest, str] | None = None

    def page(self, history: History) -> str:
        # Taken out, so that a fault midway leaves nothing half read.
        digest, page = self._drawn or (Digest([]), "")
        self._drawn, shown = None, _state(digest)
        read = shown[0]
        new = history.audits(after=read)
        if read and not (new.past and new.past.through > read):
            digest.extend(new)
        else:
            digest = Digest(history.audits())
        if not page or _state(digest) != shown:
            page = draw(digest, title=self._title, live=True)
        self._drawn = digest, page
        return page


def _state(digest: Digest) -> tuple[int, int]:
    """The newest snapshot that it has read, and the newest that retention has passed."""
    newest = int(digest.last.findings.snapshot) if digest.last else 0
    return newest, digest.past.through if digest.past else 0
