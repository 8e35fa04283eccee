"""The checks for a file of word vectors."""

import codecs
import re

from mapkit._base.messages import message
from mapkit._text.checks.sample import Sample, ends_in_numbers, is_number
from mapkit._text.source import Source
from mapkit._text.vectors import HEADER
from mapkit.errors import InvalidArgumentError

_BYTES_SAMPLED = 4096
_HOLDS_NUL = (
    "{} holds NUL characters. If it is UTF-16, pass encoding='utf-16-le' or 'utf-16-be'. If it is"
    " an archive, unpack it; if it is a fastText model, read the .vec file that came with it."
)
_NO_WORDS = (
    "{} seems to have vectors but no words: line {} begins with the number {}, as do those after"
    " it. Read it with numpy.loadtxt, and give KeyValueTensorInitializer the words and that array."
    " Pass dim={} if the first number of each line is its word."
)
_NUMBERED_COLUMNS = (
    "{} line {} ({}) looks like a header that numbers the columns. Save the file without it, as"
    " with header=False in pandas. Pass dim={} if it is a word and its vector."
)


def is_binary(source: Source) -> bool:
    """Whether word2vec's header is followed by bytes that are not text."""
    first, _, rest = source.head(100).partition(b"\n")
    header = HEADER.fullmatch(first)
    if not header or ends_in_numbers(rest.lstrip().partition(b"\n")[0], int(header[2])):
        return False
    try:
        codecs.getincrementaldecoder("utf-8")().decode(rest[:_BYTES_SAMPLED])
    except UnicodeDecodeError:
        return True
    return bool(re.search(rb"[\0-\x08\x0e-\x1f]", rest[:_BYTES_SAMPLED]))


def check_text(source: Source, encoding: bytes, is_dim_given: bool) -> None:
    path, lines = source.path, Sample.of(source, encoding).lines
    if any(b"\0" in line for line in lines.values()):
        raise InvalidArgumentError(message(_HOLDS_NUL, path))
    if is_dim_given or not lines or HEADER.fullmatch(top := lines[first := min(lines)]):
        return
    words, fields = [line.split(None, 1)[0] for line in lines.values()], top.split()
    # Distinct whole numbers are words: they are the ids of nodes or of items.
    are_ids = all(map(bytes.isdigit, words)) and 2 * len(set(words)) > len(words)
    if all(map(is_number, words)) and not are_ids and len(fields) > 1:
        raise InvalidArgumentError(message(_NO_WORDS, path, first, words[0], len(fields) - 1))
    second = lines.get(first + 1, b"")
    dim = len(second.split()) - 1
    counted = [[b"%d" % n for n in range(start, start + dim)] for start in (0, 1)]
    if dim > 2 and b"." in second and fields[-dim:] in counted:
        raise InvalidArgumentError(message(_NUMBERED_COLUMNS, path, first, top[:60], dim))
