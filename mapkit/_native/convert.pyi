from mapkit._base.dtypes import DType
from mapkit._native.tensor import Tensor

def convert(value: object, dtype: DType | None, name: str, /) -> Tensor: ...
