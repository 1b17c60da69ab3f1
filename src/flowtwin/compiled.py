"""The decorator of every numba kernel. Its cache on disk is never stale, and never a reason to fail."""

import hashlib
import marshal
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

STEADY_MARSHAL = 2  # Later formats depend on how many references an object has.


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`numba.njit` with these options. Where no folder can hold the cache, each process compiles for itself."""
    kernel: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Numba found no folder to write to.
        kernel._cache = _KernelCache(function, kernel)
    return kernel


class _KernelCache(FunctionCache):
    """Numba watches only a kernel's own file, but builds in its callees and constants from other files too."""

    def __init__(self, function: Callable[..., Any], kernel: Any) -> None:
        super().__init__(function)
        self.kernel = kernel

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        digest = hashlib.sha256(b"".join(_ingredients(self.kernel, set())))
        return *super()._index_key(sig, codegen), digest.hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return super().load_overload(sig, target_context)
        self._forget()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._forget()

    def _forget(self) -> None:
        """The index is written first, so after a full disk it can point at the code of an earlier version."""
        with suppress(OSError):
            for index in Path(self.cache_path).glob(f"*.{self.kernel.__name__}-*.nbi"):
                index.unlink()


def _ingredients(kernel: Any, seen: set[Any]) -> Iterator[bytes]:
    """The code and options of a kernel and of all that it calls, and the constants that they read."""
    if kernel in seen:
        return
    seen.add(kernel)
    function = getattr(kernel, "py_func", kernel)
    yield marshal.dumps(function.__code__, STEADY_MARSHAL)
    yield repr((function.__defaults__, sorted(getattr(kernel, "targetoptions", {}).items()))).encode()
    package = function.__module__.partition(".")[0]
    for value in _named(sorted(_names(function.__code__)), function.__globals__, package):
        if is_jitted(value) or (isinstance(value, FunctionType) and value.__module__.partition(".")[0] == package):
            yield from _ingredients(value, seen)
        else:
            fields = getattr(value, "_fields", None)  # A named tuple's class is pickled by its name alone.
            yield pickle.dumps((value, fields))


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _named(names: list[str], namespace: dict[str, Any], package: str) -> Iterator[Any]:
    """What these names stand for, here and in the modules of the package that they name."""
    for name in filter(namespace.__contains__, names):
        value = namespace[name]
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__.partition(".")[0] == package:
            yield from _named([other for other in names if other != name], vars(value), package)
