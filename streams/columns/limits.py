"""What a record may hold. Each is far above real use."""

MAX_CLASSES = 10_000
MAX_LABELS = 1000
"""Where a record may have several, each of which takes a byte of every record."""
MAX_DOMAINS = 1000
"""Past it, a file's domains are not listed beforehand, and none can be a target."""
MAX_FEATURES = 20_000
"""Numbers and categories in one record of a table, each element of a list counted."""
MAX_IMAGE_VALUES = 1024 * 1024 * 3
"""Height × width × channels of an image that is given as an array."""
MAX_IMAGE_PIXELS = 64_000_000
"""Of an image file, before it is scaled down."""
FOLDED = 256
"""Numbers that stand for a sparse row of any width, in its identity and for drift."""
MAX_NAME = 1000
"""Characters in a label, id, group, cohort, domain, match or value of an attribute."""
