"""Bytes to text, in blocks of whole lines."""

import io
import re
from collections.abc import Iterator
from math import inf

from .limits import MAX_ROW_SIZE, PIECE_SIZE
from .source import Source

NARROW = ["utf-8", "cp1252"]
_WIDE = ["utf-16", "utf-32", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
_REMEDY = "Save the file as UTF-8, or name its encoding with --encoding."


def read_blocks(stream: io.BufferedReader, source: Source) -> Iterator[str]:
    """The file's text with every line ended by a line feed."""
    # Masked and even in length, since no encoding fits a sample that ends inside a character.
    head = re.sub(rb"[\x80-\xfd]", b"?", stream.peek(512)[:512])
    encoding = source.encoding or encoding_of(head[: len(head) // 2 * 2], [*_WIDE, *NARROW])
    settled = source.encoding or encoding in _WIDE
    try:
        text = io.TextIOWrapper(stream, encoding if settled else "utf-8", "surrogateescape")
    except LookupError:
        raise source.fault(f"{encoding!r} is not a text encoding. Try cp1252 or utf-16.") from None
    row, legacy = 1, False
    with text:
        while block := _next_block(text, source, row):
            # UTF-8 and Windows-1252 agree on ASCII, so the first text beyond it decides.
            if not settled and not block.isascii():
                raw = block.encode(errors="surrogateescape")
                legacy = block[0] != "\ufeff" and encoding_of(raw, NARROW) != "utf-8"
                settled, encoding = True, "Windows-1252" if legacy else "UTF-8"
                if legacy:
                    source.notes.append(
                        f"{source.name} is not UTF-8, and was read as Windows-1252. If names look "
                        "wrong, name its encoding with --encoding."
                    )
            if legacy:
                block = block.encode(errors="surrogateescape").decode("cp1252", "surrogateescape")
            try:
                block.encode()
            except UnicodeEncodeError as error:
                row += block.count("\n", 0, error.start)
                raise source.fault(f"the text is not {encoding}. {_REMEDY}", row) from None
            yield block.lstrip("\ufeff") if row == 1 else block
            row += block.count("\n")


def encoding_of(sample: bytes, encodings: list[str]) -> str | None:
    """Which of `encodings` it is in. Left to choose among all, the library garbles `£`."""
    from charset_normalizer import from_bytes

    # The library ranks by how much a text is like prose, which misjudges tables of numbers and
    # symbols. Of the readings that fit, a garbled one is always the longer in UTF-8.
    fits = from_bytes(sample, cp_isolation=encodings, threshold=inf, preemptive_behaviour=False)
    names = [name.replace("_", "-") for fit in fits for name in fit.could_be_from_charset]
    return min(names, key=lambda name: len(sample.decode(name).encode()), default=None)


def _next_block(text: io.TextIOWrapper, source: Source, row: int) -> str:
    try:
        block = text.read(PIECE_SIZE)
        if not block or block.endswith("\n"):
            return block
        begun = len(block) - block.rfind("\n") - 1
        rest = text.readline(max(MAX_ROW_SIZE - begun, 0) + 1).removesuffix("\n")
    except UnicodeError:
        raise source.fault(f"the text is not {text.encoding}, or is cut off. {_REMEDY}") from None
    if begun + len(rest) > MAX_ROW_SIZE:
        raise source.fault(
            f"the row is longer than the limit of {MAX_ROW_SIZE:,} characters. Write one record "
            "a line.",
            row + block.count("\n"),
        )
    return block + rest + "\n"
