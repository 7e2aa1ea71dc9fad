"""Arrow's compute functions. They are generated at import, so type checkers cannot see them."""

from typing import Any

import pyarrow.compute

pc: Any = pyarrow.compute
