from mapkit._dtypes import Array
from mapkit._native.strings import Strings

def buckets_of(strings: Strings, buckets: int) -> Array: ...
