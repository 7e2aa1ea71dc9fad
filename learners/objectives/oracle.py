"""ERM that is told which features are spurious, and never sees them. A yardstick for the others."""

from .erm import erm

oracle = erm
"""The mask is part of the network, so that it also holds wherever a snapshot is scored."""
