# Numbers as text, and text in hash buckets under a key.

- op: AsString
  summary: >-
    Writes each element as text, as C's printf does. A float has `precision` digits after the point,
    by default 6; `scientific` and `shortest` choose the styles `%e` and `%g`. A complex number is
    `(real,imaginary)`, and a bool is `true` or `false`. The text of a number or a string is padded
    to `width` bytes, and `fill` is one of printf's flags. With a positive `width`, a string is first
    cut to `precision` bytes.
  inputs: {input: T}
  attrs:
    T: {type: dtype, allowed: plain}
    precision: {type: int, default: -1}
    scientific: {type: bool, default: false}
    shortest: {type: bool, default: false}
    width: {type: int, default: -1}
    fill: {type: string, default: ""}
  outputs:
    output: {dtype: string, shape: "shape(input)"}
  gradient: none
  examples:
    matrix: |
      AsString(T([[1, 0], [100, 12]])) == [["1.000000", "0.000000"], ["100.000000", "12.000000"]]
    integers: |
      AsString(int64([0, -7, 2**63 - 1, -2**63])) == ["0", "-7", "9223372036854775807", "-9223372036854775808"]
      AsString(uint64(2**64 - 1)) == "18446744073709551615"
    styles: |
      AsString([0.1, -1234.5], precision=2) == ["0.10", "-1234.50"]
      AsString([0.1, -1234.5], scientific=True) == ["1.000000e-01", "-1.234500e+03"]
      AsString([0.1, 1e20, 100000.0, 1e-5], shortest=True) == ["0.1", "1e+20", "100000", "1e-05"]
      AsString(float64(0.1), precision=20) == "0.10000000000000000555"
    ties_go_to_even: |
      AsString([0.5, 1.5, 2.5], precision=0) == ["0", "2", "2"]
    not_finite: |
      AsString([nan, inf, -inf, -0.0]) == ["nan", "inf", "-inf", "-0.000000"]
      AsString([nan, -inf], width=5, fill="0") == ["  nan", " -inf"]
      AsString([nan, inf], fill="+") == ["+nan", "+inf"]
    flags: |
      AsString([7, -12, 12345], width=4) == ["   7", " -12", "12345"]
      AsString([7, -12], width=4, fill="0") == ["0007", "-012"]
      AsString([7, -12], width=4, fill="-") == ["7   ", "-12 "]
      AsString([7, -12], width=4, fill="+") == ["  +7", " -12"]
      AsString([7, -12], fill=" ") == [" 7", "-12"]
      AsString([7.0], precision=0, fill="#") == ["7."]
      AsString([7.0], shortest=True, fill="#") == ["7.00000"]
    unsigned_has_no_sign: |
      AsString(uint8([7]), fill="+") == ["7"]
    complex_parts: |
      AsString(complex64([1, -2]), precision=1, width=4) == ["( 1.0, 0.0)", "(-2.0, 0.0)"]
    bools: |
      AsString([True, False], width=8) == ["true", "false"]
    strings: |
      AsString(["ab", "-1", "longer"], width=4) == ["  ab", "  -1", "longer"]
      AsString(["ab", "-1"], width=4, fill="-") == ["ab  ", "-1  "]
      AsString(["12", "-1"], width=4, fill="0") == ["  12", "  -1"]
    cut_strings: |
      AsString(["abc", b"a\0bc", ""], precision=2, width=3) == [" ab", b" a\0", "   "]
      AsString(["abc"], precision=0, width=1) == [" "]
      AsString(["abc"], precision=2, width=0) == ["abc"]
      AsString(["abc"], precision=2) == ["abc"]
    of_a_map: |
      AsString(EmptyTensorMap()) == fails(T_allowed)
    empty: |
      AsString(zeros(int32, 0, 2), width=3) == zeros(string, 0, 2)
  constraints:
    style_suits_dtype:
      require: scientific + shortest == 0 or T in formatted
      error: "scientific and shortest format not supported for datatype {T}"
      violate: input=[1], scientific=True
    precision_suits_dtype:
      require: precision < 0 or T in formatted
      error: "precision not supported for datatype {T}"
      violate: input=[1], precision=2
    short_fill:
      require: length(fill) <= 1
      error: "Fill string must be one or fewer characters"
      violate: fill="00"
    one_style:
      require: scientific + shortest <= 1
      error: "Cannot select both scientific and shortest notation"
      violate: scientific=True, shortest=True
    known_fill:
      require: matches(fill, "[-+ 0#]?")
      error: 'Fill argument not supported: "{fill}"'
      violate: fill="x"
    width_range:
      require: -2147483648 <= width <= 2147483647
      error: "Attr width has value {width} out of range for an int32"
      violate: width=-2147483649
    precision_range:
      require: precision <= 1048576
      error: "precision must be at most {rhs}, got {lhs}"
      violate: precision=1048577

- op: StringToHashBucketStrong
  summary: Gives each string's SipHash-2-4 under a key of two 64-bit words, modulo `num_buckets`.
  inputs: {input: string}
  attrs:
    num_buckets: {type: int}
    key: {type: ints}
  outputs:
    output: {dtype: int64, shape: "shape(input)"}
  gradient: none
  examples:
    words: |
      StringToHashBucketStrong([["teal", "plum"], ["ocre", ""]], 1000, [1, 2]) == [[445, 778], [229, 435]]
    each_length_of_the_last_word: |
      StringToHashBucketStrong(["T", "Th", "The", "The ", "The q", "The qu", "The qui", "The quic", "The quick", "The quick brown ", "The quick brown f"], 1000000, [3, 4]) == [44562, 677938, 367543, 708145, 329268, 267619, 889269, 313581, 208214, 783652, 720642]
    extreme_key: |
      StringToHashBucketStrong("teal", 2**63 - 1, [-2**63, 2**63 - 1]) == 416991936940179166
    empty: |
      StringToHashBucketStrong([], 1, [0, 0]) == []
  constraints:
    has_buckets: *common-has_buckets
    key_size:
      require: length(key) == 2
      error: "Key must have 2 elements"
      violate: key=[1]
