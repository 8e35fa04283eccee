from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

def keyed_buckets_of(strings: Strings, buckets: int, low: int, high: int) -> Array: ...
