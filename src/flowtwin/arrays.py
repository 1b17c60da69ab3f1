"""Names for the array types that the signatures use.

The names tell the reader what an array holds. To the type checker they are one type, because numpy's own annotations
lose or misstate the element type of most results (a weighted `bincount` is said to hold integers).
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[Any]
