# Written by `mapkit generate` from spec/text_tables.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import NamedTuple, SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._base.violations import Violation
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import text_tables as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def InitializeTableFromTextFileV2(
    table_handle: TensorLike,
    filename: TensorLike,
    key_index: SupportsIndex,
    value_index: SupportsIndex,
    vocab_size: SupportsIndex | None = -1,
    delimiter: str | bytes | None = "\t",
    offset: SupportsIndex | None = 0,
    name: str | None = None,
) -> None:
    """Fills a static table with one entry for each line of a file. An index of -2 takes the whole
    line, -1 the line number (from 0) plus `offset`, and 0 or more a column. At most
    `vocab_size` entries are read, and the file must have that many.

    Parameters
    ----------
    table_handle : array_like of resource
    filename : array_like of string
    key_index : int
    value_index : int
    vocab_size : int, default -1
    delimiter : string, default '\\t'
    offset : int, default 0
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'key_index' of {key_index} must be at least minimum {-2}``
        - ``Value for attr 'value_index' of {value_index} must be at least minimum {-2}``
        - ``Value for attr 'vocab_size' of {vocab_size} must be at least minimum {-1}``
        - ``Value for attr 'offset' of {offset} must be at most 4611686018427387904``
        - ``delimiter cannot be empty``
        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Table of kind {table_kind(table_handle)} is not initializable``
        - ``An initializer gives scalars, but the table's keys are {key_shape(table_handle)} and
          its values {value_shape(table_handle)}; use LookupTableImportV2``
        - ``filename should be a single string, but got {filename.shape}``
        - ``filename cannot be empty.``
        - ``Key index for line number requires table key dtype of int64, got
          {key_dtype(table_handle)}``
        - ``Key index for whole line requires string or integral table key, got
          {key_dtype(table_handle)}``
        - ``Value index for line number requires table value dtype of int64, got
          {value_dtype(table_handle)}``
        - ``Value index for whole line requires table value dtype of integer or string, got
          {value_dtype(table_handle)}``
        - ``Data type {key_dtype(table_handle)} not supported.``
        - ``Data type {value_dtype(table_handle)} not supported.``
        - ``{path} line {line} is longer than the limit of {limit} bytes``
        - ``Invalid content in {path}: empty line found at line {line}, which would shift the
          line numbers after it``
        - ``Invalid number of columns in {path} line {line} ({text}) : expected at least
          {needed} got {found}, with delimiter '{delimiter}'``
        - ``Field {field} in {path} line {line} is not a valid {dtype}.``
        - ``Field {field} in {path} line {line} is outside the range of {dtype}. Use a dtype
          that holds it, or write inf or -inf if that is meant.``
        - ``Invalid vocab_size in {path}: expected {vocab_size} but got {found}``
    NotFoundError
        With this message:

        - ``{path}; No such file or directory``
    FailedPreconditionError
        With one of these messages:

        - ``{path}; {reason}``
        - ``HashTable has different value for same key. Key {key} has {first} and trying to add
          value {later}, in {path} lines {first_line} and {later_line}``
        - ``Table was already initialized with different data.``
    DataLossError
        With this message:

        - ``{path} begins as {form} but is cut short or damaged``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousHashTable(key_dtype=mk.int64, value_dtype=mk.int64)
    >>> with open('1.txt', 'wb') as file:
    ...     _ = file.write(b'1\\t10\\textra\\n2\\t20\\n')
    >>> mk.raw_ops.InitializeTableFromTextFileV2(
    ...     table_handle=table_handle,
    ...     filename='1.txt',
    ...     key_index=0,
    ...     value_index=1,
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([2, 1, 3], mk.int64),
    ...     default_value=mk.constant(0, mk.int64),
    ... )
    >>> values.numpy().tolist()
    [20, 10, 0]
    """
    try:
        key_index = attrs.read_int(key_index, "key_index")
        value_index = attrs.read_int(value_index, "value_index")
        vocab_size = attrs.read_int(-1 if vocab_size is None else vocab_size, "vocab_size")
        delimiter = attrs.read_string("\t" if delimiter is None else delimiter, "delimiter")
        offset = attrs.read_int(0 if offset is None else offset, "offset")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute InitializeTableFromTextFileV2 as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        filename = convert(filename, dtypes.string, "filename")
        if not (filename.dtype == dtypes.string):  # filename_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute InitializeTableFromTextFileV2 as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.string, filename.dtype,
            ))
        if not (key_index >= -2):  # key_index_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_index' of {} must be at least minimum {}",
                key_index, -2,
            ))
        if not (value_index >= -2):  # value_index_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_index' of {} must be at least minimum {}",
                value_index, -2,
            ))
        if not (vocab_size >= -1):  # vocab_size_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'vocab_size' of {} must be at least minimum {}",
                vocab_size, -1,
            ))
        if not (offset <= 4611686018427387904):  # offset_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'offset' of {} must be at most {}",
                offset, 4611686018427387904,
            ))
        if not (_shapes.length(delimiter) > 0):  # has_delimiter
            raise errors.InvalidArgumentError("delimiter cannot be empty")
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'static'):  # is_static
            raise errors.InvalidArgumentError(message(
                "Table of kind {} is not initializable",
                table_handle.kind,
            ))
        if not (table_handle.key_shape == () and table_handle.value_shape == ()):  # holds_scalars
            raise errors.InvalidArgumentError(message(
                "An initializer gives scalars, but the table's keys are {} and its values {}; use LookupTableImportV2",
                table_handle.key_shape, table_handle.value_shape,
            ))
        if not (filename.shape == ()):  # filename_is_scalar
            raise errors.InvalidArgumentError(message(
                "filename should be a single string, but got {}",
                filename.shape,
            ))
        if not (_shapes.length(_shapes.scalar(filename)) > 0):  # has_filename
            raise errors.InvalidArgumentError("filename cannot be empty.")
        if not (key_index != -1 or getattr(table_handle, 'key_dtype', None) == dtypes.int64):  # key_line_number
            raise errors.InvalidArgumentError(message(
                "Key index for line number requires table key dtype of int64, got {}",
                getattr(table_handle, 'key_dtype', None),
            ))
        if not (key_index != -2 or _shapes.is_integer(getattr(table_handle, 'key_dtype', None)) or getattr(table_handle, 'key_dtype', None) == dtypes.string):  # key_whole_line
            raise errors.InvalidArgumentError(message(
                "Key index for whole line requires string or integral table key, got {}",
                getattr(table_handle, 'key_dtype', None),
            ))
        if not (value_index != -1 or getattr(table_handle, 'value_dtype', None) == dtypes.int64):  # value_line_number
            raise errors.InvalidArgumentError(message(
                "Value index for line number requires table value dtype of int64, got {}",
                getattr(table_handle, 'value_dtype', None),
            ))
        if not (value_index != -2 or _shapes.is_integer(getattr(table_handle, 'value_dtype', None)) or getattr(table_handle, 'value_dtype', None) == dtypes.string):  # value_whole_line
            raise errors.InvalidArgumentError(message(
                "Value index for whole line requires table value dtype of integer or string, got {}",
                getattr(table_handle, 'value_dtype', None),
            ))
        if not _shapes.is_among(getattr(table_handle, 'key_dtype', None), dtype_sets.text_column):  # key_column
            raise errors.InvalidArgumentError(message(
                "Data type {} not supported.",
                getattr(table_handle, 'key_dtype', None),
            ))
        if not _shapes.is_among(getattr(table_handle, 'value_dtype', None), dtype_sets.text_column):  # value_column
            raise errors.InvalidArgumentError(message(
                "Data type {} not supported.",
                getattr(table_handle, 'value_dtype', None),
            ))
        if inferring and is_inferring():
            return
        kernels.initialize_table_from_text_file_v2(table_handle, filename, key_index, value_index, vocab_size, delimiter, offset)
    except Violation as violation:
        match violation.args:
            case ["file_exists", path]:
                raise errors.NotFoundError(message(
                    "{}; No such file or directory",
                    path,
                )) from None
            case ["file_is_readable", path, reason]:
                raise errors.FailedPreconditionError(message(
                    "{}; {}",
                    path, reason,
                )) from None
            case ["file_is_intact", path, form]:
                raise errors.DataLossError(message(
                    "{} begins as {} but is cut short or damaged",
                    path, form,
                )) from None
            case ["line_fits", path, line, limit]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} is longer than the limit of {} bytes",
                    path, line, limit,
                )) from None
            case ["no_blank_line", path, line]:
                raise errors.InvalidArgumentError(message(
                    "Invalid content in {}: empty line found at line {}, which would shift the line numbers after it",
                    path, line,
                )) from None
            case ["enough_columns", path, line, text, needed, found]:
                raise errors.InvalidArgumentError(message(
                    "Invalid number of columns in {} line {} ({}) : expected at least {} got {}, with delimiter '{}'",
                    path, line, text, needed, found, delimiter,
                )) from None
            case ["valid_number", path, line, field, dtype]:
                raise errors.InvalidArgumentError(message(
                    "Field {} in {} line {} is not a valid {}.",
                    field, path, line, dtype,
                )) from None
            case ["float_fits", path, line, field, dtype]:
                raise errors.InvalidArgumentError(message(
                    "Field {} in {} line {} is outside the range of {}. Use a dtype that holds it, or write inf or -inf if that is meant.",
                    field, path, line, dtype,
                )) from None
            case ["enough_lines", path, found]:
                raise errors.InvalidArgumentError(message(
                    "Invalid vocab_size in {}: expected {} but got {}",
                    path, vocab_size, found,
                )) from None
            case ["one_value_per_key", key, first, later, path, first_line, later_line]:
                raise errors.FailedPreconditionError(message(
                    "HashTable has different value for same key. Key {} has {} and trying to add value {}, in {} lines {} and {}",
                    key, first, later, path, first_line, later_line,
                )) from None
            case ["same_data"]:
                raise errors.FailedPreconditionError("Table was already initialized with different data.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running InitializeTableFromTextFileV2", error) from None


InitializeTableFromTextFile = InitializeTableFromTextFileV2


def InitializeTableFromDelimitedFile(
    table_handle: TensorLike,
    filename: TensorLike,
    key_index: SupportsIndex,
    value_index: SupportsIndex,
    vocab_size: SupportsIndex | None = -1,
    delimiter: str | bytes | None = "\t",
    offset: SupportsIndex | None = 0,
    skip_lines: SupportsIndex | None = 0,
    encoding: str | bytes | None = "",
    quotechar: str | bytes | None = "",
    on_duplicate: str | bytes | None = "error",
    blank_lines: str | bytes | None = "skip",
    maxsplit: SupportsIndex | None = -1,
    strip: SupportsIndex | None = 0,
    name: str | None = None,
) -> None:
    """As InitializeTableFromTextFileV2, for files as editors and spreadsheets save them. It skips
    `skip_lines` lines, and numbers the rest from 0. `encoding` is a codec's name, "bytes" for
    none, or empty for UTF-8; a byte order mark overrules it. Fields may be quoted with
    `quotechar`, and then hold line breaks. If that is empty, quotes are text. Of a repeated
    key's values, `on_duplicate` keeps the "first" or the "last", or makes a difference between
    them an "error". "keep_ids" is "first" here, since no line is ever renumbered. `blank_lines`
    are skipped, or with "keep" are entries whose fields are empty. A line is split at most
    `maxsplit` times; -1 sets no limit. A `strip` of 1 removes spaces and tabs round fields, and
    spaces before an opening quote; if the delimiter is a space, it splits once at a run of
    them. An integer may be written as a whole float.

    Parameters
    ----------
    table_handle : array_like of resource
    filename : array_like of string
    key_index : int
    value_index : int
    vocab_size : int, default -1
    delimiter : string, default '\\t'
    offset : int, default 0
    skip_lines : int, default 0
    encoding : string, default ''
    quotechar : string, default ''
    on_duplicate : string, default 'error'
    blank_lines : string, default 'skip'
    maxsplit : int, default -1
    strip : int, default 0
    name : str, optional
        Ignored.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'key_index' of {key_index} must be at least minimum {-2}``
        - ``Value for attr 'value_index' of {value_index} must be at least minimum {-2}``
        - ``Value for attr 'vocab_size' of {vocab_size} must be at least minimum {-1}``
        - ``Value for attr 'offset' of {offset} must be at most 4611686018427387904``
        - ``delimiter cannot be empty``
        - ``Lookup table handle must be scalar, but had shape: {table_handle.shape}``
        - ``Table of kind {table_kind(table_handle)} is not initializable``
        - ``An initializer gives scalars, but the table's keys are {key_shape(table_handle)} and
          its values {value_shape(table_handle)}; use LookupTableImportV2``
        - ``filename should be a single string, but got {filename.shape}``
        - ``filename cannot be empty.``
        - ``Key index for line number requires table key dtype of int64, got
          {key_dtype(table_handle)}``
        - ``Key index for whole line requires string or integral table key, got
          {key_dtype(table_handle)}``
        - ``Value index for line number requires table value dtype of int64, got
          {value_dtype(table_handle)}``
        - ``Value index for whole line requires table value dtype of integer or string, got
          {value_dtype(table_handle)}``
        - ``Data type {key_dtype(table_handle)} not supported.``
        - ``Data type {value_dtype(table_handle)} not supported.``
        - ``skip_lines must be at least 0, got {skip_lines}``
        - ``quotechar must be one ASCII character, other than a space or the delimiter; got
          '{quotechar}'``
        - ``on_duplicate must be 'error', 'keep_ids', 'first' or 'last', got '{on_duplicate}'``
        - ``blank_lines must be 'skip' or 'keep', got '{blank_lines}'``
        - ``maxsplit must be at least {-1}, got {maxsplit}``
        - ``With maxsplit={maxsplit}, a line has no column after column {maxsplit}, but the
          indices are {key_index} and {value_index}``
        - ``strip must be 0 or 1, got {strip}``
        - ``{path} line {line} is longer than the limit of {limit} bytes``
        - ``There is no text encoding called '{encoding}'``
        - ``{path} line {line} is not valid {form}. Pass the file's encoding, as in
          encoding='cp1252', or encoding='bytes' for string columns of raw bytes. If the file is
          an archive or is compressed other than with gzip, bzip2 or xz, unpack it first.``
        - ``Invalid content in {path}: empty line found at line {line}, which would shift the
          line numbers after it. Pass blank_lines='keep' so that it holds an id, as in a
          pretrained model's vocabulary. Pass skip_lines only if it is part of a header that has
          no ids.``
        - ``{path} line {line} has a field that begins with {quotechar} but does not end with
          it. If quotes are part of the text, pass quotechar=''.``
        - ``Invalid number of columns in {path} line {line} ({text}) : expected at least
          {needed} got {found}, with delimiter '{delimiter}'. Pass the file's delimiter, or
          skip_lines if this is a title, or quotechar if quoted fields hold line breaks.``
        - ``Field '{field}' in {path} line {line} is not a valid {dtype}. Correct that cell, or
          pass skip_lines if the line is a header. If the field is not the one that was meant,
          check the index, delimiter and quotechar.``
        - ``Field '{field}' in {path} line {line} is not a valid {dtype}: the number is missing.
          Fill in that cell; or read the file with pandas or polars, which can fill or drop it,
          and give the table their columns.``
        - ``Field '{field}' in {path} line {line} is a float too large to be exact, so it may
          not be the {dtype} that was meant. Save the column with all its digits, or read it as
          float64.``
        - ``Field {field} in {path} line {line} is outside the range of {dtype}. Use a dtype
          that holds it, or write inf or -inf if that is meant.``
        - ``Invalid vocab_size in {path}: expected {vocab_size} but got {found}``
    NotFoundError
        With this message:

        - ``{path}; No such file or directory``
    FailedPreconditionError
        With one of these messages:

        - ``{path}; {reason}``
        - ``HashTable has different value for same key. Key {key} has {first} and trying to add
          value {later}, in {path} lines {first_line} and {later_line}. Pass
          on_duplicate='keep_ids' so that every line keeps its id, as a pretrained model needs;
          a lookup then gives the first. 'first' and 'last' keep that value, but renumber a
          Vocabulary's later keys.``
        - ``Table was already initialized with different data.``
    DataLossError
        With this message:

        - ``{path} begins as {form} but is cut short or damaged``

    Examples
    --------
    >>> table_handle = mk.raw_ops.AnonymousHashTable(key_dtype=mk.int64, value_dtype=mk.int64)
    >>> with open('1.txt', 'wb') as file:
    ...     _ = file.write(b'1\\t10\\r\\r\\n\\t\\n2\\t20\\n')
    >>> mk.raw_ops.InitializeTableFromDelimitedFile(
    ...     table_handle=table_handle,
    ...     filename='1.txt',
    ...     key_index=0,
    ...     value_index=1,
    ... )
    >>> values = mk.raw_ops.LookupTableFindV2(
    ...     table_handle=table_handle,
    ...     keys=mk.constant([2, 1, 3], mk.int64),
    ...     default_value=mk.constant(0, mk.int64),
    ... )
    >>> values.numpy().tolist()
    [20, 10, 0]
    """
    try:
        key_index = attrs.read_int(key_index, "key_index")
        value_index = attrs.read_int(value_index, "value_index")
        vocab_size = attrs.read_int(-1 if vocab_size is None else vocab_size, "vocab_size")
        delimiter = attrs.read_string("\t" if delimiter is None else delimiter, "delimiter")
        offset = attrs.read_int(0 if offset is None else offset, "offset")
        skip_lines = attrs.read_int(0 if skip_lines is None else skip_lines, "skip_lines")
        encoding = attrs.read_string("" if encoding is None else encoding, "encoding")
        quotechar = attrs.read_string("" if quotechar is None else quotechar, "quotechar")
        on_duplicate = attrs.read_string("error" if on_duplicate is None else on_duplicate, "on_duplicate")
        blank_lines = attrs.read_string("skip" if blank_lines is None else blank_lines, "blank_lines")
        maxsplit = attrs.read_int(-1 if maxsplit is None else maxsplit, "maxsplit")
        strip = attrs.read_int(0 if strip is None else strip, "strip")
        table_handle = convert(table_handle, dtypes.resource, "table_handle")
        if not (table_handle.dtype == dtypes.resource):  # table_handle_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute InitializeTableFromDelimitedFile as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.resource, table_handle.dtype,
            ))
        filename = convert(filename, dtypes.string, "filename")
        if not (filename.dtype == dtypes.string):  # filename_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute InitializeTableFromDelimitedFile as input #1(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.string, filename.dtype,
            ))
        if not (key_index >= -2):  # key_index_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'key_index' of {} must be at least minimum {}",
                key_index, -2,
            ))
        if not (value_index >= -2):  # value_index_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'value_index' of {} must be at least minimum {}",
                value_index, -2,
            ))
        if not (vocab_size >= -1):  # vocab_size_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'vocab_size' of {} must be at least minimum {}",
                vocab_size, -1,
            ))
        if not (offset <= 4611686018427387904):  # offset_range
            raise errors.InvalidArgumentError(message(
                "Value for attr 'offset' of {} must be at most {}",
                offset, 4611686018427387904,
            ))
        if not (_shapes.length(delimiter) > 0):  # has_delimiter
            raise errors.InvalidArgumentError("delimiter cannot be empty")
        if not (table_handle.shape == ()):  # handle_is_scalar
            raise errors.InvalidArgumentError(message(
                "Lookup table handle must be scalar, but had shape: {}",
                table_handle.shape,
            ))
        if not (table_handle.kind == 'static'):  # is_static
            raise errors.InvalidArgumentError(message(
                "Table of kind {} is not initializable",
                table_handle.kind,
            ))
        if not (table_handle.key_shape == () and table_handle.value_shape == ()):  # holds_scalars
            raise errors.InvalidArgumentError(message(
                "An initializer gives scalars, but the table's keys are {} and its values {}; use LookupTableImportV2",
                table_handle.key_shape, table_handle.value_shape,
            ))
        if not (filename.shape == ()):  # filename_is_scalar
            raise errors.InvalidArgumentError(message(
                "filename should be a single string, but got {}",
                filename.shape,
            ))
        if not (_shapes.length(_shapes.scalar(filename)) > 0):  # has_filename
            raise errors.InvalidArgumentError("filename cannot be empty.")
        if not (key_index != -1 or getattr(table_handle, 'key_dtype', None) == dtypes.int64):  # key_line_number
            raise errors.InvalidArgumentError(message(
                "Key index for line number requires table key dtype of int64, got {}",
                getattr(table_handle, 'key_dtype', None),
            ))
        if not (key_index != -2 or _shapes.is_integer(getattr(table_handle, 'key_dtype', None)) or getattr(table_handle, 'key_dtype', None) == dtypes.string):  # key_whole_line
            raise errors.InvalidArgumentError(message(
                "Key index for whole line requires string or integral table key, got {}",
                getattr(table_handle, 'key_dtype', None),
            ))
        if not (value_index != -1 or getattr(table_handle, 'value_dtype', None) == dtypes.int64):  # value_line_number
            raise errors.InvalidArgumentError(message(
                "Value index for line number requires table value dtype of int64, got {}",
                getattr(table_handle, 'value_dtype', None),
            ))
        if not (value_index != -2 or _shapes.is_integer(getattr(table_handle, 'value_dtype', None)) or getattr(table_handle, 'value_dtype', None) == dtypes.string):  # value_whole_line
            raise errors.InvalidArgumentError(message(
                "Value index for whole line requires table value dtype of integer or string, got {}",
                getattr(table_handle, 'value_dtype', None),
            ))
        if not _shapes.is_among(getattr(table_handle, 'key_dtype', None), dtype_sets.text_column):  # key_column
            raise errors.InvalidArgumentError(message(
                "Data type {} not supported.",
                getattr(table_handle, 'key_dtype', None),
            ))
        if not _shapes.is_among(getattr(table_handle, 'value_dtype', None), dtype_sets.text_column):  # value_column
            raise errors.InvalidArgumentError(message(
                "Data type {} not supported.",
                getattr(table_handle, 'value_dtype', None),
            ))
        if not (skip_lines >= 0):  # skip_lines_range
            raise errors.InvalidArgumentError(message(
                "skip_lines must be at least {}, got {}",
                0, skip_lines,
            ))
        if not (_shapes.matches(quotechar, '[!-~]?') and quotechar != delimiter):  # one_quote
            raise errors.InvalidArgumentError(message(
                "quotechar must be one ASCII character, other than a space or the delimiter; got '{}'",
                quotechar,
            ))
        if not _shapes.matches(on_duplicate, 'error|keep_ids|first|last'):  # duplicate_policy
            raise errors.InvalidArgumentError(message(
                "on_duplicate must be 'error', 'keep_ids', 'first' or 'last', got '{}'",
                on_duplicate,
            ))
        if not _shapes.matches(blank_lines, 'skip|keep'):  # blank_policy
            raise errors.InvalidArgumentError(message(
                "blank_lines must be 'skip' or 'keep', got '{}'",
                blank_lines,
            ))
        if not (maxsplit >= -1):  # maxsplit_range
            raise errors.InvalidArgumentError(message(
                "maxsplit must be at least {}, got {}",
                -1, maxsplit,
            ))
        if not (maxsplit == -1 or (maxsplit >= key_index and maxsplit >= value_index)):  # columns_are_split
            raise errors.InvalidArgumentError(message(
                "With maxsplit={}, a line has no column after column {}, but the indices are {} and {}",
                maxsplit, maxsplit, key_index, value_index,
            ))
        if not (strip >= 0 and strip <= 1):  # strip_range
            raise errors.InvalidArgumentError(message(
                "strip must be 0 or 1, got {}",
                strip,
            ))
        if inferring and is_inferring():
            return
        kernels.initialize_table_from_delimited_file(table_handle, filename, key_index, value_index, vocab_size, delimiter, offset, skip_lines, encoding, quotechar, on_duplicate, blank_lines, maxsplit, strip)
    except Violation as violation:
        match violation.args:
            case ["file_exists", path]:
                raise errors.NotFoundError(message(
                    "{}; No such file or directory",
                    path,
                )) from None
            case ["file_is_readable", path, reason]:
                raise errors.FailedPreconditionError(message(
                    "{}; {}",
                    path, reason,
                )) from None
            case ["file_is_intact", path, form]:
                raise errors.DataLossError(message(
                    "{} begins as {} but is cut short or damaged",
                    path, form,
                )) from None
            case ["line_fits", path, line, limit]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} is longer than the limit of {} bytes",
                    path, line, limit,
                )) from None
            case ["known_encoding"]:
                raise errors.InvalidArgumentError(message(
                    "There is no text encoding called '{}'",
                    encoding,
                )) from None
            case ["valid_encoding", path, line, form]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} is not valid {}. Pass the file's encoding, as in encoding='cp1252', or encoding='bytes' for string columns of raw bytes. If the file is an archive or is compressed other than with gzip, bzip2 or xz, unpack it first.",
                    path, line, form,
                )) from None
            case ["no_blank_line", path, line]:
                raise errors.InvalidArgumentError(message(
                    "Invalid content in {}: empty line found at line {}, which would shift the line numbers after it. Pass blank_lines='keep' so that it holds an id, as in a pretrained model's vocabulary. Pass skip_lines only if it is part of a header that has no ids.",
                    path, line,
                )) from None
            case ["quotes_close", path, line]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} has a field that begins with {} but does not end with it. If quotes are part of the text, pass quotechar=''.",
                    path, line, quotechar,
                )) from None
            case ["enough_columns", path, line, text, needed, found]:
                raise errors.InvalidArgumentError(message(
                    "Invalid number of columns in {} line {} ({}) : expected at least {} got {}, with delimiter '{}'. Pass the file's delimiter, or skip_lines if this is a title, or quotechar if quoted fields hold line breaks.",
                    path, line, text, needed, found, delimiter,
                )) from None
            case ["valid_number", path, line, field, dtype]:
                raise errors.InvalidArgumentError(message(
                    "Field '{}' in {} line {} is not a valid {}. Correct that cell, or pass skip_lines if the line is a header. If the field is not the one that was meant, check the index, delimiter and quotechar.",
                    field, path, line, dtype,
                )) from None
            case ["number_is_present", path, line, field, dtype]:
                raise errors.InvalidArgumentError(message(
                    "Field '{}' in {} line {} is not a valid {}: the number is missing. Fill in that cell; or read the file with pandas or polars, which can fill or drop it, and give the table their columns.",
                    field, path, line, dtype,
                )) from None
            case ["integer_is_exact", path, line, field, dtype]:
                raise errors.InvalidArgumentError(message(
                    "Field '{}' in {} line {} is a float too large to be exact, so it may not be the {} that was meant. Save the column with all its digits, or read it as float64.",
                    field, path, line, dtype,
                )) from None
            case ["float_fits", path, line, field, dtype]:
                raise errors.InvalidArgumentError(message(
                    "Field {} in {} line {} is outside the range of {}. Use a dtype that holds it, or write inf or -inf if that is meant.",
                    field, path, line, dtype,
                )) from None
            case ["enough_lines", path, found]:
                raise errors.InvalidArgumentError(message(
                    "Invalid vocab_size in {}: expected {} but got {}",
                    path, vocab_size, found,
                )) from None
            case ["one_value_per_key", key, first, later, path, first_line, later_line]:
                raise errors.FailedPreconditionError(message(
                    "HashTable has different value for same key. Key {} has {} and trying to add value {}, in {} lines {} and {}. Pass on_duplicate='keep_ids' so that every line keeps its id, as a pretrained model needs; a lookup then gives the first. 'first' and 'last' keep that value, but renumber a Vocabulary's later keys.",
                    key, first, later, path, first_line, later_line,
                )) from None
            case ["same_data"]:
                raise errors.FailedPreconditionError("Table was already initialized with different data.") from None
        raise
    except MemoryError as error:
        raise out_of_memory("running InitializeTableFromDelimitedFile", error) from None


class ReadWordVectorsOutput(NamedTuple):
    words: Tensor
    vectors: Tensor


def ReadWordVectors(
    filename: TensorLike,
    dim: SupportsIndex | None = -1,
    vocab_size: SupportsIndex | None = -1,
    encoding: str | bytes | None = "",
    on_duplicate: str | bytes | None = "error",
    binary: bool | None = False,
    name: str | None = None,
) -> ReadWordVectorsOutput:
    """Reads word vectors as GloVe, word2vec and fastText write them. A line's last `dim` fields
    are its vector, and the text before them is its word. A first line of two integers is a
    header, with the number of words and `dim`; as GloVe writes it, that number may leave out a
    last word "<unk>". A `dim` of -1 comes from the header, or else from most of the first 100
    lines. At most `vocab_size` lines are read, and the file must have that many. `encoding` is
    as in InitializeTableFromDelimitedFile. A word that repeats stays in its first place, with
    its "first" or its "last" vector, or is an "error". A `binary` file has the header, and then
    for each entry any line breaks, the word, a space, and `dim` little-endian float32s. Its
    entries count as lines.

    Parameters
    ----------
    filename : array_like of string
    dim : int, default -1
    vocab_size : int, default -1
    encoding : string, default ''
    on_duplicate : string, default 'error'
    binary : bool, default False
    name : str, optional
        Ignored.

    Returns
    -------
    words : Tensor
        The dtype is `string`. The shape is `(?,)`, where `?` depends on the data.
    vectors : Tensor
        The dtype is `float32`. The shape is `(?, dim if dim > 0 else ?)`, where `?` depends on
        the data.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``dim must be at least 1, got {dim}``
        - ``vocab_size must be at least 1, got {vocab_size}``
        - ``on_duplicate must be 'error', 'first' or 'last', got '{on_duplicate}'``
        - ``filename should be a single string, but got {filename.shape}``
        - ``filename cannot be empty.``
        - ``{path} line {line} is longer than the limit of {limit} bytes``
        - ``There is no text encoding called '{encoding}'``
        - ``{path} line {line} is not valid {form}. Pass the file's encoding, as in
          encoding='cp1252', or encoding='bytes' for words of raw bytes. If it is an archive,
          unpack it first; if it is a fastText model, read the .vec file that came with it.``
        - ``{path} does not begin with word vectors. Each line should be a word and then its
          numbers, with spaces or tabs between them.``
        - ``dim is {dim}, but the header of {path} says that a vector has {stated} numbers.
          Leave dim out.``
        - ``{path} line {line} should have {needed} numbers after its word, but has {found}.
          Pass dim if that is not the length of a vector, or vocab_size if the file was cut
          short.``
        - ``{path} line {line} should end in {needed} numbers, but has '{field}' among them.``
        - ``Field '{field}' in {path} line {line} is outside the range of float32.``
        - ``{path} line {line} has more than {needed} numbers, or else its word is '{word}'.
          Pass dim={needed} if a word may end in one number.``
        - ``Invalid vocab_size in {path}: expected {vocab_size} but got {found}``
    NotFoundError
        With this message:

        - ``{path}; No such file or directory``
    FailedPreconditionError
        With one of these messages:

        - ``{path}; {reason}``
        - ``{path} has the word '{word}' in lines {first_line} and {later_line}. Pass
          on_duplicate='first' or 'last' to keep one of its vectors.``
    DataLossError
        With one of these messages:

        - ``{path} begins as {form} but is cut short or damaged``
        - ``{path} has {found} vectors, but its header says {stated}. If it is complete, pass
          vocab_size={found}.``

    Examples
    --------
    >>> with open('1.txt', 'wb') as file:
    ...     _ = file.write(b'the 0.5 1\\nby sea -2 2.5e-1\\n')
    >>> words, vectors = mk.raw_ops.ReadWordVectors(filename='1.txt')
    >>> words.numpy().tolist()
    [b'the', b'by sea']
    >>> vectors.numpy().tolist()
    [[0.5, 1.0], [-2.0, 0.25]]
    """
    try:
        dim = attrs.read_int(-1 if dim is None else dim, "dim")
        vocab_size = attrs.read_int(-1 if vocab_size is None else vocab_size, "vocab_size")
        encoding = attrs.read_string("" if encoding is None else encoding, "encoding")
        on_duplicate = attrs.read_string("error" if on_duplicate is None else on_duplicate, "on_duplicate")
        binary = attrs.read_bool(False if binary is None else binary, "binary")
        filename = convert(filename, dtypes.string, "filename")
        if not (filename.dtype == dtypes.string):  # filename_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute ReadWordVectors as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.string, filename.dtype,
            ))
        if not (dim == -1 or dim > 0):  # dim_range
            raise errors.InvalidArgumentError(message(
                "dim must be at least 1, got {}",
                dim,
            ))
        if not (vocab_size == -1 or vocab_size > 0):  # vocab_size_range
            raise errors.InvalidArgumentError(message(
                "vocab_size must be at least 1, got {}",
                vocab_size,
            ))
        if not _shapes.matches(on_duplicate, 'error|first|last'):  # duplicate_policy
            raise errors.InvalidArgumentError(message(
                "on_duplicate must be 'error', 'first' or 'last', got '{}'",
                on_duplicate,
            ))
        if not (filename.shape == ()):  # filename_is_scalar
            raise errors.InvalidArgumentError(message(
                "filename should be a single string, but got {}",
                filename.shape,
            ))
        if not (_shapes.length(_shapes.scalar(filename)) > 0):  # has_filename
            raise errors.InvalidArgumentError("filename cannot be empty.")
        if inferring and is_inferring():
            return ReadWordVectorsOutput(
                infer(dtypes.string, (_shapes.UNKNOWN,)),
                infer(dtypes.float32, (_shapes.UNKNOWN, _shapes.choose(dim > 0, dim, _shapes.UNKNOWN))),
            )
        return ReadWordVectorsOutput(*kernels.read_word_vectors(filename, dim, vocab_size, encoding, on_duplicate, binary))
    except Violation as violation:
        match violation.args:
            case ["file_exists", path]:
                raise errors.NotFoundError(message(
                    "{}; No such file or directory",
                    path,
                )) from None
            case ["file_is_readable", path, reason]:
                raise errors.FailedPreconditionError(message(
                    "{}; {}",
                    path, reason,
                )) from None
            case ["file_is_intact", path, form]:
                raise errors.DataLossError(message(
                    "{} begins as {} but is cut short or damaged",
                    path, form,
                )) from None
            case ["line_fits", path, line, limit]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} is longer than the limit of {} bytes",
                    path, line, limit,
                )) from None
            case ["known_encoding"]:
                raise errors.InvalidArgumentError(message(
                    "There is no text encoding called '{}'",
                    encoding,
                )) from None
            case ["valid_encoding", path, line, form]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} is not valid {}. Pass the file's encoding, as in encoding='cp1252', or encoding='bytes' for words of raw bytes. If it is an archive, unpack it first; if it is a fastText model, read the .vec file that came with it.",
                    path, line, form,
                )) from None
            case ["has_vectors", path]:
                raise errors.InvalidArgumentError(message(
                    "{} does not begin with word vectors. Each line should be a word and then its numbers, with spaces or tabs between them.",
                    path,
                )) from None
            case ["dim_is_as_stated", path, stated]:
                raise errors.InvalidArgumentError(message(
                    "dim is {}, but the header of {} says that a vector has {} numbers. Leave dim out.",
                    dim, path, stated,
                )) from None
            case ["enough_numbers", path, line, needed, found]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} should have {} numbers after its word, but has {}. Pass dim if that is not the length of a vector, or vocab_size if the file was cut short.",
                    path, line, needed, found,
                )) from None
            case ["valid_number", path, line, field, needed]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} should end in {} numbers, but has '{}' among them.",
                    path, line, needed, field,
                )) from None
            case ["float_fits", path, line, field]:
                raise errors.InvalidArgumentError(message(
                    "Field '{}' in {} line {} is outside the range of float32.",
                    field, path, line,
                )) from None
            case ["no_spare_number", path, line, word, needed]:
                raise errors.InvalidArgumentError(message(
                    "{} line {} has more than {} numbers, or else its word is '{}'. Pass dim={} if a word may end in one number.",
                    path, line, needed, word, needed,
                )) from None
            case ["enough_lines", path, found]:
                raise errors.InvalidArgumentError(message(
                    "Invalid vocab_size in {}: expected {} but got {}",
                    path, vocab_size, found,
                )) from None
            case ["count_is_as_stated", path, stated, found]:
                raise errors.DataLossError(message(
                    "{} has {} vectors, but its header says {}. If it is complete, pass vocab_size={}.",
                    path, found, stated, found,
                )) from None
            case ["one_vector_per_word", path, word, first_line, later_line]:
                raise errors.FailedPreconditionError(message(
                    "{} has the word '{}' in lines {} and {}. Pass on_duplicate='first' or 'last' to keep one of its vectors.",
                    path, word, first_line, later_line,
                )) from None
        raise
    except MemoryError as error:
        raise out_of_memory("running ReadWordVectors", error) from None
