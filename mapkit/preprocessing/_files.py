"""Reads a lookup layer's vocabulary file as Keras does, unless it is doubtful."""

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._inputs.convert import constant
from mapkit._native.tensor import Tensor
from mapkit._native.text.textfile import LINE_NUMBER, WHOLE_LINE
from mapkit._tensor.selection import concatenate
from mapkit._text.checks.vocabularies import VocabularyChecks
from mapkit._text.dialect import Dialect
from mapkit._text.lines import RAW
from mapkit._text.source import lend_source
from mapkit.generated import table_access, table_creation, text_tables

_REMEDY = (
    " A layer takes no options for files: give them to mk.lookup.Vocabulary.from_file{}, and pass"
    " its keys() as the vocabulary."
)
_NOT_UTF8 = "line {} is not valid UTF-8, so no str would match it. Pass the file's encoding."


def read_vocabulary(path: bytes, dtype: DType, is_utf8: bool) -> Tensor:
    """A token for each line. Only the first may be blank, as the mask token often is."""
    table = table_creation.AnonymousHashTable(dtypes.int64, dtype)
    arguments = table, path, LINE_NUMBER, WHOLE_LINE
    with lend_source(path) as source:
        dialect = Dialect((dtypes.int64, dtype), LINE_NUMBER, WHOLE_LINE, encoding=RAW)
        remedy = _REMEDY.format("" if dtype is dtypes.string else " with key_dtype=int")
        checks = VocabularyChecks(source, dialect, (), ids_are_keys=True, remedy=remedy)
        if skipped := checks.start().get("skip_lines"):  # Keras would give that line an id
            checks.refuse("line {} is a header. Pass skip_lines={}.", skipped, skipped)
        if starts_blank := dtype is dtypes.string and checks.sample.starts_blank:
            text_tables.InitializeTableFromDelimitedFile(*arguments, skip_lines=1, encoding=RAW)
        else:
            text_tables.InitializeTableFromTextFileV2(*arguments)
    _, tokens = table_access.LookupTableExportV2(table, dtypes.int64, dtype)
    if starts_blank:
        tokens = concatenate([constant([""]), tokens])
    if dtype is dtypes.string and is_utf8 and (bad := tokens._strings.first_not_utf8()) is not None:
        checks.refuse(_NOT_UTF8, bad + 1)
    return tokens
