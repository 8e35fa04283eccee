- op: InitializeTableFromTextFileV2
  aliases: [InitializeTableFromTextFile]
  summary: >-
    Fills a static table with one entry for each line of a file. An index of -2 takes the whole
    line, -1 the line number (from 0) plus `offset`, and 0 or more a column. At most `vocab_size`
    entries are read, and the file must have that many.
  inputs: &inputs {table_handle: resource, filename: string}
  attrs: &attrs
    key_index: {type: int}
    value_index: {type: int}
    vocab_size: {type: int, default: -1}
    delimiter: {type: string, default: "\t"}
    offset: {type: int, default: 0}
  vary: &vary {K: text_column, V: text_column}
  gradient: none
  examples:
    two_columns: |
      t = AnonymousHashTable(K, V)
      InitializeTableFromTextFileV2(t, file("1\t10\textra\n2\t20\n"), 0, 1)
      LookupTableFindV2(t, [2, 1, 3], 0) == [20, 10, 0]
    vocabulary: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\tb\r\n \n\"c\rd"), -2, -1, offset=-5)
      LookupTableExportV2(t, string, int64) == (["a\tb", " ", "\"c\rd"], [-5, -4, -3])
    line_to_word: |
      t = AnonymousHashTable(int64, string)
      InitializeTableFromTextFileV2(t, file("x,,a\ny,b\n"), -1, 1, delimiter=",")
      LookupTableExportV2(t, int64, string) == ([0, 1], ["", "b"])
    integers: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableFromTextFileV2(t, file(" 1 \n+2\n007\n-9223372036854775808\n"), -2, -1)
      LookupTableExportV2(t, int64, int64) == ([1, 2, 7, -2**63], [0, 1, 2, 3])
    not_integers: |
      t = AnonymousHashTable(int64, int32)
      InitializeTableFromTextFileV2(t, file("1.0"), -1, 0) == fails(valid_number)
      InitializeTableFromTextFileV2(t, file("1_000"), -1, 0) == fails(valid_number)
      InitializeTableFromTextFileV2(t, file("0x10"), -1, 0) == fails(valid_number)
      InitializeTableFromTextFileV2(t, file("\tx"), -1, 0) == fails(valid_number)
      InitializeTableFromTextFileV2(t, file("2147483648"), -1, 0) == fails(valid_number)
    several_faults: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\t1\na\t2\nb\tx\n"), 0, 1) == fails(valid_number)
    bool_column_of_a_missing_file: |
      t = AnonymousHashTable(string, bool)
      InitializeTableFromTextFileV2(t, path("missing.txt"), 0, 1) == fails(value_column)
    nul_in_a_number: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableFromTextFileV2(t, file("1\0x\n"), -1, 0) == fails(valid_number)
    offset_spares_columns: |
      t = AnonymousHashTable(int64, int32)
      InitializeTableFromTextFileV2(t, file("1\n"), -1, 0, offset=5)
      LookupTableExportV2(t, int64, int32) == ([5], [1])
    floats: |
      t = AnonymousHashTable(int64, float32)
      InitializeTableFromTextFileV2(t, file("1e3\n.5\nnan\n-inf\n0x10\ninf\n"), -1, 0)
      LookupTableFindV2(t, [0, 1, 2, 3, 4, 5], 0) == [1000, 0.5, nan, -inf, 16, inf]
    nan_with_a_payload: |
      t = AnonymousHashTable(int64, float32)
      InitializeTableFromTextFileV2(t, file("nan(1)\n"), -1, 0)
      LookupTableFindV2(t, 0, 0) == nan
    rest_is_ignored: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\t1\n\nmalformed\n"), 0, 1, vocab_size=1)
      LookupTableSizeV2(t) == 1
    utf8_mark: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("\ufeffa\nb\n"), -2, -1)
      LookupTableFindV2(t, ["a", "b"], -1) == [0, 1]
    utf16: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file(b"\xff\xfe\xe9\0\n\0b\0\n\0"), -2, -1)
      LookupTableExportV2(t, string, int64) == (["é", "b"], [0, 1])
    carriage_returns: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\rb\r"), -2, -1)
      LookupTableFindV2(t, ["a", "b"], -1) == [0, 1]
    trailing_blank_lines: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\nb\n\n\r\n"), -2, -1)
      LookupTableSizeV2(t) == 2
    blank_line_between_columns: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\t1\n\nb\t2\n"), 0, 1)
      LookupTableSizeV2(t) == 2
    long_delimiter: |
      t = AnonymousHashTable(string, string)
      InitializeTableFromTextFileV2(t, file("a:b::c\n"), 0, 1, delimiter="::")
      LookupTableExportV2(t, string, string) == (["a:b"], ["c"])
    second_file: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\n"), -2, -1)
      InitializeTableFromTextFileV2(t, file("b\n"), -2, -1) == fails(same_data)
    no_entries_wanted: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file("a\n"), -2, -1, vocab_size=0)
      LookupTableFindV2(t, ["a"], -1) == [-1]
    empty: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromTextFileV2(t, file(""), -2, -1)
      LookupTableFindV2(t, ["a"], -1) == [-1]
  constraints:
    <<: &arguments
      key_index_range:
        require: key_index >= -2
        error: "Value for attr 'key_index' of {lhs} must be at least minimum {rhs}"
        violate: key_index=-3
      value_index_range:
        require: value_index >= -2
        error: "Value for attr 'value_index' of {lhs} must be at least minimum {rhs}"
        violate: value_index=-3
      vocab_size_range:
        require: vocab_size >= -1
        error: "Value for attr 'vocab_size' of {lhs} must be at least minimum {rhs}"
        violate: vocab_size=-2
      offset_range:
        require: offset <= 4611686018427387904
        error: "Value for attr 'offset' of {lhs} must be at most {rhs}"
        violate: offset=2**63 - 1
      has_delimiter:
        require: length(delimiter) > 0
        error: "delimiter cannot be empty"
        violate: delimiter=""
      handle_is_scalar: *common-handle_is_scalar
      is_static: *common-is_static
      holds_scalars: *common-holds_scalars
      filename_is_scalar: &filename_is_scalar
        require: rank(filename) == 0
        error: "filename should be a single string, but got {shape(filename)}"
        violate: filename=["a"]
      has_filename: &has_filename
        require: length(scalar(filename)) > 0
        error: "filename cannot be empty."
        violate: filename=""
      key_line_number:
        require: key_index != -1 or key_dtype(table_handle) == int64
        error: "Key index for line number requires table key dtype of int64, got {key_dtype(table_handle)}"
        violate: table_handle=AnonymousHashTable(string, int64), key_index=-1
      key_whole_line:
        require: key_index != -2 or is_integer(key_dtype(table_handle)) or key_dtype(table_handle) == string
        error: "Key index for whole line requires string or integral table key, got {key_dtype(table_handle)}"
        violate: table_handle=AnonymousHashTable(float32, int64), key_index=-2
      value_line_number:
        require: value_index != -1 or value_dtype(table_handle) == int64
        error: "Value index for line number requires table value dtype of int64, got {value_dtype(table_handle)}"
        violate: table_handle=AnonymousHashTable(int64, int32), value_index=-1
      value_whole_line:
        require: value_index != -2 or is_integer(value_dtype(table_handle)) or value_dtype(table_handle) == string
        error: "Value index for whole line requires table value dtype of integer or string, got {value_dtype(table_handle)}"
        violate: table_handle=AnonymousHashTable(int64, float32), value_index=-2
      key_column:
        require: is_among(key_dtype(table_handle), text_column)
        error: "Data type {key_dtype(table_handle)} not supported."
        violate: table_handle=AnonymousHashTable(bool, int64)
      value_column:
        require: is_among(value_dtype(table_handle), text_column)
        error: "Data type {value_dtype(table_handle)} not supported."
        violate: table_handle=AnonymousHashTable(string, bool)
    <<: &file
      file_exists: &file_exists
        kernel: [path]
        raises: NotFoundError
        error: "{path}; No such file or directory"
        violate: filename=path("missing.txt")
      file_is_readable: &file_is_readable
        kernel: [path, reason]
        raises: FailedPreconditionError
        error: "{path}; {reason}"
        violate: filename=path(".")
      file_is_intact: &file_is_intact
        kernel: [path, form]
        raises: DataLossError
        error: "{path} begins as {form} but is cut short or damaged"
        violate: filename=file(b"\xff\xfe1\0\t")
      line_fits: &line_fits
        kernel: [path, line, limit]
        error: "{path} line {line} is longer than the limit of {limit} bytes"
        # With a table that TensorFlow lacks, since it has no such limit.
        violate: table_handle=AnonymousShapedHashTable(int64, int64, [], [], False), filename=file("1", 67108865)
    no_blank_line: &no_blank_line
      kernel: [path, line]
      error: "Invalid content in {path}: empty line found at line {line}, which would shift the line numbers after it"
      violate: filename=file("\n2\n"), value_index=-1
    enough_columns: &enough_columns
      kernel: [path, line, text, needed, found]
      error: "Invalid number of columns in {path} line {line} ({text}) : expected at least {needed} got {found}, with delimiter '{delimiter}'"
      violate: filename=file("1\t10\n2,20\n")
    valid_number: &valid_number
      kernel: [path, line, field, dtype]
      error: "Field {field} in {path} line {line} is not a valid {dtype}."
      violate: filename=file("1\t10\n2\tx\n")
    float_fits: &float_fits
      kernel: [path, line, field, dtype]
      error: "Field {field} in {path} line {line} is outside the range of {dtype}. Use a dtype that holds it, or write inf or -inf if that is meant."
      violate: table_handle=AnonymousHashTable(int64, float32), filename=file("1\t10\n2\t1e39\n")
    enough_lines: &enough_lines
      kernel: [path, found]
      error: "Invalid vocab_size in {path}: expected {vocab_size} but got {found}"
      violate: vocab_size=5
    one_value_per_key: &one_value_per_key
      kernel: [key, first, later, path, first_line, later_line]
      raises: FailedPreconditionError
      error: "HashTable has different value for same key. Key {key} has {first} and trying to add value {later}, in {path} lines {first_line} and {later_line}"
      violate: filename=file("1\t10\n2\t20\n1\t30\n")
    same_data: &same_data
      <<: *common-same_data
      violate: |
        full = AnonymousHashTable(int64, int64)
        InitializeTableV2(full, [7], [7])
        table_handle=full

- op: InitializeTableFromDelimitedFile
  summary: >-
    As InitializeTableFromTextFileV2, for files as editors and spreadsheets save them. It skips
    `skip_lines` lines, and numbers the rest from 0. `encoding` is a codec's name, "bytes" for none,
    or empty for UTF-8; a byte order mark overrules it. Fields may be quoted with `quotechar`,
    and then hold line breaks. If that is empty, quotes are text. Of a repeated key's values,
    `on_duplicate` keeps the "first" or the "last", or makes a difference between them an "error".
    "keep_ids" is "first" here, since no line is ever renumbered.
    `blank_lines` are skipped, or with "keep" are entries whose fields are empty.
    A line is split at most `maxsplit` times; -1 sets no limit. A `strip` of 1 removes spaces and
    tabs round fields, and spaces before an opening quote; if the delimiter is a space, it splits
    once at a run of them. An integer may be written as a whole float.
  inputs: *inputs
  attrs:
    <<: *attrs
    skip_lines: {type: int, default: 0}
    encoding: {type: string, default: ""}
    quotechar: {type: string, default: ""}
    on_duplicate: {type: string, default: error}
    blank_lines: {type: string, default: skip}
    maxsplit: {type: int, default: -1}
    strip: {type: int, default: 0}
  vary: *vary
  gradient: none
  examples:
    two_columns: |
      t = AnonymousHashTable(K, V)
      InitializeTableFromDelimitedFile(t, file("1\t10\r\r\n\t\n2\t20\n"), 0, 1)
      LookupTableFindV2(t, [2, 1, 3], 0) == [20, 10, 0]
    spreadsheet: |
      t = AnonymousHashTable(string, int64)
      f = file(b'word;note\r\n"a;b";x\r\n"""";y\r\ncaf\xe9;z\r\n')
      InitializeTableFromDelimitedFile(t, f, 0, -1, delimiter=";", skip_lines=1, encoding="cp1252", quotechar='"')
      LookupTableExportV2(t, string, int64) == (["a;b", '"', "café"], [0, 1, 2])
    quoted_line_break: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file('"a\nb",x\nc,y\n'), 0, -1, delimiter=",", quotechar='"')
      LookupTableExportV2(t, string, int64) == (["a\nb", "c"], [0, 1])
    first_line_is_an_entry: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file("word\tcount\npear\t3\nfig\t4\t5\n"), 0, -1)
      LookupTableExportV2(t, string, int64) == (["word", "pear", "fig"], [0, 1, 2])
    space_before_a_quote: |
      t = AnonymousHashTable(string, string)
      InitializeTableFromDelimitedFile(t, file('a, "b,c"\n'), 0, 1, delimiter=",", quotechar='"', strip=1)
      LookupTableExportV2(t, string, string) == (["a"], ["b,c"])
    some_lines_begin_with_quotes: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file('"hi"\n"yo" x\nx\n'), -2, -1)
      LookupTableExportV2(t, string, int64) == (['"hi"', '"yo" x', "x"], [0, 1, 2])
    quotes_as_text: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file('"a,b"\n"\nc\nd\n'), -2, -1)
      LookupTableFindV2(t, ['"a,b"', '"'], -1) == [0, 1]
      u = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(u, file('"a"\n"b"\n'), -2, -1)
      LookupTableFindV2(u, '"b"', -1) == 1
    raw_bytes: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file(b"\xff\n"), -2, -1, encoding="bytes")
      LookupTableFindV2(t, b"\xff", -1) == 0
    duplicates: |
      first = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(first, file("a\nb\na\n"), -2, -1, on_duplicate="first")
      LookupTableFindV2(first, ["a", "b"], -1) == [0, 1]
      last = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(last, file("a\nb\na\n"), -2, -1, on_duplicate="last")
      LookupTableFindV2(last, ["a", "b"], -1) == [2, 1]
    repeated_class: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file("seal\notter\nseal\nheron\n"), -2, -1, on_duplicate="keep_ids")
      LookupTableFindV2(t, ["seal", "otter", "heron"], -1) == [0, 1, 3]
    kept_blank_lines: |
      t = AnonymousHashTable(int64, string)
      InitializeTableFromDelimitedFile(t, file("\n[UNK]\n \nthe\n\n"), -1, -2, blank_lines="keep")
      LookupTableExportV2(t, int64, string) == ([0, 1, 2, 3, 4], ["", "[UNK]", " ", "the", ""])
    rest_of_the_line: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file("7 cape town\n3 york\n"), 1, 0, delimiter=" ", maxsplit=1)
      LookupTableExportV2(t, string, int64) == (["cape town", "york"], [7, 3])
    quoted_rest_of_the_line: |
      t = AnonymousHashTable(string, string)
      InitializeTableFromDelimitedFile(t, file('"a,b",c,d\n'), 0, 1, delimiter=",", quotechar='"', maxsplit=1)
      LookupTableExportV2(t, string, string) == (["a,b"], ["c,d"])
    aligned_columns: |
      t = AnonymousHashTable(int64, string)
      InitializeTableFromDelimitedFile(t, file(" 0  person\n10  hot dog \n"), 0, 1, delimiter=" ", maxsplit=1, strip=1)
      LookupTableExportV2(t, int64, string) == ([0, 10], ["person", "hot dog"])
    spaces_that_belong: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file("a\n a\n"), -2, -1)
      LookupTableFindV2(t, ["a", " a"], -1) == [0, 1]
    line_of_spaces: |
      t = AnonymousHashTable(string, string)
      InitializeTableFromDelimitedFile(t, file("a\tx\n  \nb\ty\n"), 0, 1)
      LookupTableExportV2(t, string, string) == (["a", "b"], ["x", "y"])
    whole_floats: |
      t = AnonymousHashTable(int64, int32)
      InitializeTableFromDelimitedFile(t, file("25.5\n"), -1, 0) == fails(valid_number)
      InitializeTableFromDelimitedFile(t, file("3e9\n"), -1, 0) == fails(valid_number)
      InitializeTableFromDelimitedFile(t, file("25.0\n2.5E+01\n-250e-1\n"), -1, 0)
      LookupTableFindV2(t, [0, 1, 2], 0) == [25, 25, -25]
  constraints:
    <<: *arguments
    skip_lines_range:
      require: skip_lines >= 0
      error: "skip_lines must be at least {rhs}, got {lhs}"
      violate: skip_lines=-1
    one_quote:
      require: matches(quotechar, "[!-~]?") and quotechar != delimiter
      error: "quotechar must be one ASCII character, other than a space or the delimiter; got '{quotechar}'"
      violate: quotechar="''"
    duplicate_policy:
      require: matches(on_duplicate, "error|keep_ids|first|last")
      error: "on_duplicate must be 'error', 'keep_ids', 'first' or 'last', got '{on_duplicate}'"
      violate: on_duplicate="ignore"
    blank_policy:
      require: matches(blank_lines, "skip|keep")
      error: "blank_lines must be 'skip' or 'keep', got '{blank_lines}'"
      violate: blank_lines="ignore"
    maxsplit_range:
      require: maxsplit >= -1
      error: "maxsplit must be at least {rhs}, got {lhs}"
      violate: maxsplit=-2
    columns_are_split:
      require: maxsplit == -1 or (maxsplit >= key_index and maxsplit >= value_index)
      error: "With maxsplit={maxsplit}, a line has no column after column {maxsplit}, but the indices are {key_index} and {value_index}"
      violate: maxsplit=0
    strip_range:
      require: strip >= 0 and strip <= 1
      error: "strip must be 0 or 1, got {strip}"
      violate: strip=2
    <<: *file
    known_encoding: &known_encoding
      kernel: []
      error: "There is no text encoding called '{encoding}'"
      violate: encoding="rot13"
    valid_encoding: &valid_encoding
      kernel: [path, line, form]
      error: "{path} line {line} is not valid {form}. Pass the file's encoding, as in encoding='cp1252', or encoding='bytes' for string columns of raw bytes. If the file is an archive or is compressed other than with gzip, bzip2 or xz, unpack it first."
      violate: filename=file(b"1\t10\n2\t20\xe9\n")
    no_blank_line:
      <<: *no_blank_line
      error: "Invalid content in {path}: empty line found at line {line}, which would shift the line numbers after it. Pass blank_lines='keep' so that it holds an id, as in a pretrained model's vocabulary. Pass skip_lines only if it is part of a header that has no ids."
    quotes_close:
      kernel: [path, line]
      error: "{path} line {line} has a field that begins with {quotechar} but does not end with it. If quotes are part of the text, pass quotechar=''."
      violate: filename=file('1\t10\n"2\t20\n'), quotechar='"'
    enough_columns:
      <<: *enough_columns
      error: "Invalid number of columns in {path} line {line} ({text}) : expected at least {needed} got {found}, with delimiter '{delimiter}'. Pass the file's delimiter, or skip_lines if this is a title, or quotechar if quoted fields hold line breaks."
    valid_number:
      <<: *valid_number
      error: "Field '{field}' in {path} line {line} is not a valid {dtype}. Correct that cell, or pass skip_lines if the line is a header. If the field is not the one that was meant, check the index, delimiter and quotechar."
    number_is_present:
      kernel: [path, line, field, dtype]
      error: "Field '{field}' in {path} line {line} is not a valid {dtype}: the number is missing. Fill in that cell; or read the file with pandas or polars, which can fill or drop it, and give the table their columns."
      violate: filename=file("1\t10\n2\tn/a\n")
    integer_is_exact:
      kernel: [path, line, field, dtype]
      error: "Field '{field}' in {path} line {line} is a float too large to be exact, so it may not be the {dtype} that was meant. Save the column with all its digits, or read it as float64."
      violate: filename=file("1\t10\n2\t1.23457E+11\n")
    float_fits: *float_fits
    enough_lines: *enough_lines
    one_value_per_key:
      <<: *one_value_per_key
      error: "HashTable has different value for same key. Key {key} has {first} and trying to add value {later}, in {path} lines {first_line} and {later_line}. Pass on_duplicate='keep_ids' so that every line keeps its id, as a pretrained model needs; a lookup then gives the first. 'first' and 'last' keep that value, but renumber a Vocabulary's later keys."
    same_data: *same_data

- op: ReadWordVectors
  summary: >-
    Reads word vectors as GloVe, word2vec and fastText write them. A line's last `dim` fields
    are its vector, and the text before them is its word. A first line of two integers is a header,
    with the number of words and `dim`; as GloVe writes it, that number may leave out a last word
    "<unk>". A `dim` of -1 comes from the header, or else from most of the
    first 100 lines. At most `vocab_size` lines are read, and the file must have that many.
    `encoding` is as in InitializeTableFromDelimitedFile. A word that repeats stays in its first
    place, with its "first" or its "last" vector, or is an "error". A `binary` file has the header,
    and then for each entry any line breaks, the word, a space, and `dim` little-endian float32s.
    Its entries count as lines.
  inputs: {filename: string}
  attrs:
    dim: {type: int, default: -1}
    vocab_size: {type: int, default: -1}
    encoding: {type: string, default: ""}
    on_duplicate: {type: string, default: error}
    binary: {type: bool, default: false}
  outputs:
    words: {dtype: string, shape: "[unknown]"}
    vectors: {dtype: float32, shape: "[unknown, choose(dim > 0, dim, unknown)]"}
  gradient: none
  examples:
    glove: |
      ReadWordVectors(file("the 0.5 1\nby sea -2 2.5e-1\n")) == (["the", "by sea"], [[0.5, 1], [-2, 0.25]])
    word2vec: |
      ReadWordVectors(file("2 2\r\n</s> 0.5 1 \r\n1990 3 4 \r\n")) == (["</s>", "1990"], [[0.5, 1], [3, 4]])
    glove_with_a_header: |
      ReadWordVectors(file("1 1\nthe 2\n<unk> 3\n")) == (["the", "<unk>"], [[2], [3]])
    binary: |
      ReadWordVectors(file(b"2 1\na \0\0\0@\nb \0\0 @\n"), binary=True) == (["a", "b"], [[2], [2.5]])
      ReadWordVectors(file(b"2 1\na \0\0\0@b \0\0 @"), binary=True) == (["a", "b"], [[2], [2.5]])
      ReadWordVectors(file(b"2 1\na \0\0\0@b \0\0"), binary=True) == fails(file_is_intact)
    word_that_ends_in_a_number: |
      ReadWordVectors(file("a 0.5\nroute 66 0.25\n")) == (["a", "route 66"], [[0.5], [0.25]])
      ReadWordVectors(file("web 2.0 0.5\n"), dim=1) == (["web 2.0"], [[0.5]])
    rest_is_ignored: |
      ReadWordVectors(file("9 1\na\t1\n\nb\t2\nc"), vocab_size=2) == (["a", "b"], [[1], [2]])
    raw_bytes: |
      ReadWordVectors(file(b"\xff 1\n"), encoding="bytes") == ([b"\xff"], [[1]])
    duplicates: |
      ReadWordVectors(file("a 1\nb 2\na 3\n"), on_duplicate="first") == (["a", "b"], [[1], [2]])
      ReadWordVectors(file("a 1\nb 2\na 3\n"), on_duplicate="last") == (["a", "b"], [[3], [2]])
  constraints:
    dim_range:
      require: dim == -1 or dim > 0
      error: "dim must be at least 1, got {dim}"
      violate: dim=0
    vocab_size_range:
      require: vocab_size == -1 or vocab_size > 0
      error: "vocab_size must be at least 1, got {vocab_size}"
      violate: vocab_size=0
    duplicate_policy:
      require: matches(on_duplicate, "error|first|last")
      error: "on_duplicate must be 'error', 'first' or 'last', got '{on_duplicate}'"
      violate: on_duplicate="ignore"
    filename_is_scalar: *filename_is_scalar
    has_filename: *has_filename
    file_exists: *file_exists
    file_is_readable: *file_is_readable
    file_is_intact: *file_is_intact
    line_fits:
      <<: *line_fits
      violate: filename=file("1", 67108865)
    known_encoding: *known_encoding
    valid_encoding:
      <<: *valid_encoding
      error: "{path} line {line} is not valid {form}. Pass the file's encoding, as in encoding='cp1252', or encoding='bytes' for words of raw bytes. If it is an archive, unpack it first; if it is a fastText model, read the .vec file that came with it."
    has_vectors:
      kernel: [path]
      error: "{path} does not begin with word vectors. Each line should be a word and then its numbers, with spaces or tabs between them."
      violate: filename=file("the,0.5,1\n")
    dim_is_as_stated:
      kernel: [path, stated]
      error: "dim is {dim}, but the header of {path} says that a vector has {stated} numbers. Leave dim out."
      violate: filename=file("1 3\na 1 2 3\n"), dim=2
    enough_numbers:
      kernel: [path, line, needed, found]
      error: "{path} line {line} should have {needed} numbers after its word, but has {found}. Pass dim if that is not the length of a vector, or vocab_size if the file was cut short."
      violate: filename=file("a 1 2\nb 3 4\nc 5\n")
    valid_number:
      kernel: [path, line, field, needed]
      error: "{path} line {line} should end in {needed} numbers, but has '{field}' among them."
      violate: filename=file("a 1 2\nb 3 x\n")
    float_fits:
      kernel: [path, line, field]
      error: "Field '{field}' in {path} line {line} is outside the range of float32."
      violate: filename=file("a 1e39\n")
    no_spare_number:
      kernel: [path, line, word, needed]
      error: "{path} line {line} has more than {needed} numbers, or else its word is '{word}'. Pass dim={needed} if a word may end in one number."
      violate: filename=file("a 0.5\nweb 2.0 0.5\n")
    enough_lines: *enough_lines
    count_is_as_stated:
      kernel: [path, stated, found]
      raises: DataLossError
      error: "{path} has {found} vectors, but its header says {stated}. If it is complete, pass vocab_size={found}."
      violate: filename=file("2 1\na 1\n")
    one_vector_per_word:
      kernel: [path, word, first_line, later_line]
      raises: FailedPreconditionError
      error: "{path} has the word '{word}' in lines {first_line} and {later_line}. Pass on_duplicate='first' or 'last' to keep one of its vectors."
      violate: filename=file("a 1\na 2\n")
