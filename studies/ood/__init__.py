"""Mahajan, Tople and Sharma, *The Connection between Out-of-Distribution Generalization and Privacy
of ML Models*."""

from ..study import Study
from .cost import estimate
from .grid import PRESETS, refusal
from .report import report
from .training import train

STUDY = Study(PRESETS, refusal, train, estimate, report)
