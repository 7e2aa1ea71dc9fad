"""What a table may hold. Each is far above real use, and keeps a piece's memory bounded."""

MAX_COLUMNS = 50_000
MAX_ROW_SIZE = 4 << 20
"""Characters in a row of a text file, or bytes in a row of an npz file."""
MAX_CELL_SIZE = 131_072
"""Characters in a cell of a CSV file. It is also the limit of Python's csv module."""
MAX_NESTING = 32
MAX_TITLE_ROWS = 100
MAX_WHOLE_ARRAY = 1 << 30
"""Bytes of column-major arrays in an npz file, which cannot be read in pieces."""

PIECE_SIZE = 2 << 20
"""Roughly the characters, bytes or cells in one piece."""
MAX_JOINED = 16
"""How many times that size a piece of a wide CSV file may have."""
