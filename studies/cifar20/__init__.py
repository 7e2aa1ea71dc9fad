"""Ahamed et al., *Privacy Drift: Evolving Privacy Concerns in Incremental Learning*."""

from ..study import Study
from .grid import PRESETS, refusal
from .phase import estimate, train
from .report import report

STUDY = Study(PRESETS, refusal, train, estimate, report)
