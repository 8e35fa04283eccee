from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

def buckets_of(strings: Strings, buckets: int) -> Array: ...
