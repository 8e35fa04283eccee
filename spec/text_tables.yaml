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
      filename_is_scalar:
        require: rank(filename) == 0
        error: "filename should be a single string, but got {shape(filename)}"
        violate: filename=["a"]
      has_filename:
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
      file_exists:
        kernel: [path]
        raises: NotFoundError
        error: "{path}; No such file or directory"
        violate: filename=path("missing.txt")
      file_is_readable:
        kernel: [path, reason]
        raises: FailedPreconditionError
        error: "{path}; {reason}"
        violate: filename=path(".")
      file_is_intact:
        kernel: [path, form]
        raises: DataLossError
        error: "{path} begins as {form} but is cut short or damaged"
        violate: filename=file(b"\xff\xfe1\0\t")
      line_fits:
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
    `skip_lines` lines, and numbers the rest from 0; -1 skips none, but warns of what looks like a header.
    `encoding` is a codec's name, "bytes" for none,
    or empty for UTF-8; a byte order mark overrules it. Fields may be quoted with `quotechar`,
    and then hold line breaks. If that is empty, quotes are text; "detect" means the same, but refuses a file that looks quoted.
    Of a repeated key's values, `on_duplicate`
    keeps the "first" or the "last", or makes a difference between them an "error".
  inputs: *inputs
  attrs:
    <<: *attrs
    skip_lines: {type: int, default: -1}
    encoding: {type: string, default: ""}
    quotechar: {type: string, default: detect}
    on_duplicate: {type: string, default: error}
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
    missing_value_in_an_unread_column: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file("apple\tn/a\npear\t3\nfig\t4\n"), 0, -1)
      LookupTableExportV2(t, string, int64) == (["apple", "pear", "fig"], [0, 1, 2])
    some_lines_begin_with_quotes: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file('"hi"\n"yo" x\nx\n'), -2, -1)
      LookupTableExportV2(t, string, int64) == (['"hi"', '"yo" x', "x"], [0, 1, 2])
    quotes_as_text: |
      t = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(t, file('"a,b"\n"\nc\nd\n'), -2, -1)
      LookupTableFindV2(t, ['"a,b"', '"'], -1) == [0, 1]
      u = AnonymousHashTable(string, int64)
      InitializeTableFromDelimitedFile(u, file('"a"\n"b"\n'), -2, -1) == fails(quotes_are_declared)
      InitializeTableFromDelimitedFile(u, file('"a"\n"b"\n'), -2, -1, quotechar="")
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
  constraints:
    <<: *arguments
    skip_lines_range:
      require: skip_lines >= -1
      error: "skip_lines must be at least {rhs}, got {lhs}"
      violate: skip_lines=-2
    one_quote:
      require: matches(quotechar, "[!-~]?|detect") and quotechar != delimiter
      error: "quotechar must be one ASCII character, other than a space or the delimiter; got '{quotechar}'"
      violate: quotechar="''"
    duplicate_policy:
      require: matches(on_duplicate, "error|first|last")
      error: "on_duplicate must be 'error', 'first' or 'last', got '{on_duplicate}'"
      violate: on_duplicate="ignore"
    <<: *file
    known_encoding:
      kernel: []
      error: "There is no text encoding called '{encoding}'"
      violate: encoding="rot13"
    valid_encoding:
      kernel: [path, line, form]
      error: "{path} line {line} is not valid {form}. Pass the file's encoding, as in encoding='cp1252', or encoding='bytes' for string columns of raw bytes. If the file is an archive or is compressed other than with gzip, unpack it first."
      violate: filename=file(b"1\t10\n2\t20\xe9\n")
    no_blank_line:
      <<: *no_blank_line
      error: "Invalid content in {path}: empty line found at line {line}, which would shift the line numbers after it. Remove it, or pass skip_lines if it is part of a header."
    quotes_close:
      kernel: [path, line]
      error: "{path} line {line} has a field that begins with {quotechar} but does not end with it. If quotes are part of the text, pass quotechar=''."
      violate: filename=file('1\t10\n"2\t20\n'), quotechar='"'
    enough_columns:
      <<: *enough_columns
      error: "Invalid number of columns in {path} line {line} ({text}) : expected at least {needed} got {found}, with delimiter '{delimiter}'. Pass the file's delimiter, or skip_lines if this is a title, or quotechar if quoted fields hold line breaks."
    delimiter_is_used:
      kernel: [path, line, other]
      error: "{path} never has the delimiter '{delimiter}', but has '{other}' in line {line} and every later one. Pass that delimiter, or the index WHOLE_LINE if lines are not to be split."
      violate: filename=file("1,10\n2,20\n"), value_index=-1
    quotes_are_declared:
      kernel: [path, line, text]
      error: "{path} line {line} ({text}) looks quoted, as in a CSV file. Pass quotechar='\"' to remove the quotes, or quotechar='' to keep them."
      violate: filename=file('"1"\t10\n"2"\t20\n')
    valid_number:
      <<: *valid_number
      error: "Field '{field}' in {path} line {line} is not a valid {dtype}. If the line is a header, pass skip_lines; or else check the delimiter and quotechar."
    float_fits: *float_fits
    enough_lines: *enough_lines
    one_value_per_key:
      <<: *one_value_per_key
      error: "HashTable has different value for same key. Key {key} has {first} and trying to add value {later}, in {path} lines {first_line} and {later_line}. Pass on_duplicate='first' or 'last' to keep one."
    same_data: *same_data
