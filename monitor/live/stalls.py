"""Tells a stall from a pause: a symptom of trouble counts once it has lasted."""

import logging
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from ..serving.gauges import Sample

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Symptom:
    """It lasts while its `mark` stays the same, as an offset does where nothing moves."""

    mark: Hashable
    seconds: float = field(compare=False)
    """How long it must last."""
    sentence: str = field(compare=False)


@dataclass
class Sight:
    """What one look found. A cause that could not be looked at is absent from `symptoms`."""

    samples: list[Sample] = field(default_factory=list)
    symptoms: dict[str, list[Symptom]] = field(default_factory=dict)

    def add(self, metric: str, value: float, *labels: str) -> None:
        self.samples.append((metric, labels, value))

    def suspect(self, cause: str, symptoms: Iterable[Symptom]) -> None:
        self.symptoms[cause] = list(symptoms)


class Stalls:
    def __init__(self) -> None:
        self._since: dict[tuple[str, Symptom], float] = {}
        self._judged: dict[str, str] = {}

    def judge(self, symptoms: Mapping[str, list[Symptom]], now: float) -> dict[str, str]:
        """For each cause, the sentence of a symptom that has lasted, or else "".

        A cause that has been suspect ever since it came into view is left out until it is decided.
        Otherwise a restart of the monitor would end its alert.
        """
        before, judged = self._judged, {}
        keys = [(cause, symptom) for cause, each in symptoms.items() for symptom in each]
        self._since = {key: self._since.get(key, now) for key in keys}
        for cause, each in symptoms.items():
            lasted = [
                symptom for symptom in each if now - self._since[cause, symptom] >= symptom.seconds
            ]
            if lasted:
                judged[cause] = lasted[0].sentence
                if not before.get(cause):
                    _log.warning("%s", judged[cause])
            elif not each or cause in before:
                judged[cause] = ""
                if before.get(cause):
                    _log.info("The pipeline's alert %r has ended.", cause)
        self._judged = judged
        return judged
