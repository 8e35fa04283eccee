"""Splits lines whose fields may be quoted, with the csv module."""

import importlib.util
import io
from collections.abc import Iterator
from typing import Any

from mapkit._base.violations import Violation
from mapkit._native.text.textfile import WHOLE_LINE, Splitter
from mapkit._text import source
from mapkit._text.dialect import Dialect

# csv wants text, a delimiter of one character, and no CR inside a line. So it is given the bytes
# as Latin-1, in which these two characters never occur and can stand in for the others.
_DELIMITER, _CR = "\u0100", "\u0101"


def _private_csv() -> Any:
    """A second instance of csv's engine, so that its limit on fields is ours alone to raise."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)  # `split_quoted` limits the whole row
    return module


_csv = _private_csv()


def split_quoted(
    path: bytes, blocks: Iterator[bytes], splitter: Splitter, dialect: Dialect, quote: bytes
) -> None:
    """Gives the splitter each row of the blocks. A row goes on for as long as a quote is open."""
    between, indices = dialect.delimiter.decode("latin-1"), dialect.indices
    text, first_line = bytearray(), 0  # the row that is being read, and where it begins

    def lines() -> Iterator[str]:
        nonlocal first_line
        for block in blocks:
            stream = io.BytesIO(block)
            while not splitter.is_full:
                if not text:  # up to the next line with a quote, the splitter alone is much faster
                    start = stream.tell()
                    found = block.find(quote, start)
                    stop = len(block) if found < 0 else block.rfind(b"\n", start, found) + 1
                    if stop > start:
                        splitter.feed(stream.read(stop - start))
                if splitter.is_full or not (line := stream.readline()):
                    break
                splitter.line += 1
                first_line = first_line if text else splitter.line
                text.extend(line)
                if len(text) - line.endswith(b"\n") > source.LONGEST_LINE:
                    raise Violation("quotes_close", path, first_line)
                whole = line.decode("latin-1")
                body = whole.rstrip("\r\n")
                masked = body.replace(between, _DELIMITER) if dialect.is_split else body
                yield masked.replace("\r", _CR) + whole[len(body) :]

    try:
        for row in _csv.reader(
            lines(), delimiter=_DELIMITER, quotechar=quote.decode(), strict=True
        ):
            if WHOLE_LINE in indices and len(row) > max(*indices, 1) and text.startswith(quote):
                raise Violation("quotes_close", path, first_line)  # only a part of it is quoted
            fields = [
                field.replace(_DELIMITER, between).replace(_CR, "\r").encode("latin-1")
                for field in dialect.regroup(row, _DELIMITER)
            ]
            splitter.add_row(bytes(text).rstrip(b"\r\n"), fields, first_line)
            text.clear()
    except _csv.Error:
        raise Violation("quotes_close", path, first_line) from None
