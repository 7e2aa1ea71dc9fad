"""Bytes to text, in blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator

from .limits import MAX_ROW_SIZE, PIECE_SIZE
from .source import Source

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_REMEDY = "Save the file as UTF-8, or name its encoding with --encoding."


def read_blocks(stream: io.BufferedReader, source: Source) -> Iterator[str]:
    """The file's text with every line ended by a line feed."""
    encoding = source.encoding or _declared_encoding(stream.peek(512)[:512])
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8", errors="surrogateescape")
    except LookupError:
        raise source.fault(f"{encoding!r} is not a text encoding. Try cp1252 or utf-16.") from None
    row, legacy = 1, False
    with text:
        while block := _next_block(text, source, row):
            if not block.isascii():
                # The first text beyond ASCII settles the encoding of a file that declares none.
                if encoding is None and _undecoded(block) is not None:
                    legacy = True
                    source.notes.append(
                        f"{source.name} is not UTF-8, and was read as Windows-1252. If names look "
                        "wrong, name its encoding with --encoding."
                    )
                encoding = encoding or ("Windows-1252" if legacy else "UTF-8")
                if legacy:
                    raw = block.encode(errors="surrogateescape")
                    block = raw.decode("cp1252", errors="surrogateescape")
                if (at := _undecoded(block)) is not None:
                    bad_row = row + block.count("\n", 0, at)
                    raise source.fault(f"the text is not {encoding}. {_REMEDY}", bad_row)
            yield block.removeprefix("\ufeff") if row == 1 else block
            row += block.count("\n")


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


def _declared_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    # UTF-16 without a mark: the high byte of every digit and separator is zero.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _undecoded(block: str) -> int | None:
    """Where the first byte is that the decoder could not read."""
    try:
        block.encode()
    except UnicodeEncodeError as error:
        return error.start
    return None
