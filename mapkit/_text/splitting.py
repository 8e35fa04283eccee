"""Splits a file into the fields of a table's keys and values."""

from collections.abc import Iterator

from mapkit._native.text.textfile import Splitter
from mapkit._text.dialect import Dialect
from mapkit._text.lines import read_lines
from mapkit._text.quoted import split_quoted
from mapkit._text.repeats import RepeatFilter
from mapkit._text.source import open_source


def split_file(path: bytes, dialect: Dialect, repeats: RepeatFilter, is_lenient: bool) -> Splitter:
    splitter = Splitter(path, dialect, dialect.vocab_size, is_lenient)

    def wanted(blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The blocks after the header, until the splitter is full. The caller splits each."""
        for block in blocks:
            if splitter.line < dialect.skip_lines:
                *skipped, block = block.split(b"\n", dialect.skip_lines - splitter.line)
                splitter.line += len(skipped)
                block = block if splitter.line == dialect.skip_lines else b""
            before = splitter.line
            yield block
            if source.watcher:
                if splitter.is_full:  # hide from the checks the lines that were not read
                    block = b"\n".join(block.split(b"\n")[: splitter.line - before])
                source.watcher.see(block, before + 1)
            if splitter.is_full:
                return
            repeats.apply(splitter)

    with open_source(path) as source:
        blocks = wanted(read_lines(path, source.blocks(), dialect.encoding, is_lenient))
        if dialect.quotechar:
            split_quoted(path, blocks, splitter, dialect)
        else:
            for block in blocks:
                splitter.feed(block)
    if source.watcher:
        source.watcher.conclude(splitter)
    return splitter
