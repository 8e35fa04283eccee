"""SciPy's sparse arrays and matrices. Tables refuse them: each gap would be read as the key 0."""

from typing import Any, NoReturn

import scipy.sparse

from mapkit._base.dtypes import DType
from mapkit._inputs.column import Column
from mapkit._inputs.libraries import python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose


class SciPy(Library):
    classes = (scipy.sparse.sparray, scipy.sparse.spmatrix)

    def opened(self, value: Any) -> NoReturn:
        _refuse_matrix()

    def require_dense(self) -> NoReturn:
        _refuse_matrix()

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        if purpose is not Purpose.OP:  # to an op, a gap does mean zero
            _refuse_matrix()
        return python.LIBRARY.read(value, wanted, purpose)

    def rows(self, value: Any, purpose: Purpose) -> NoReturn:
        _refuse_matrix()


LIBRARY = SciPy()


def _refuse_matrix() -> NoReturn:
    raise TypeError("it is SciPy's sparse matrix; convert it with mk.SparseTensor.from_scipy")
