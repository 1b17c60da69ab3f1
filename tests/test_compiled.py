import errno
import importlib
import sys

import pytest
from manual import ROOT

CALLER = """
from flowtwin.compiled import compiled
from kernels import callee
from kernels.callee import OFFSET

@compiled
def answer():
    return callee.inner() + OFFSET
"""
CALLEE = """
from flowtwin.compiled import compiled

OFFSET = {offset}
FACTOR = {factor}

@compiled
def inner():
    return {base} * FACTOR
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes a version of a small package, and imports its kernel afresh."""
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")

    def forget():
        for name in ("kernels", "kernels.caller", "kernels.callee"):
            sys.modules.pop(name, None)

    def installed(base=1, factor=1, offset=0):
        forget()
        (tmp_path / "kernels" / "callee.py").write_text(CALLEE.format(base=base, factor=factor, offset=offset))
        return importlib.import_module("kernels.caller").answer

    yield installed
    forget()


def test_an_unchanged_kernel_comes_from_the_cache(install):
    install()()
    again = install()
    assert again() == 1
    assert again.stats.cache_hits


@pytest.mark.parametrize("change", [{"base": 2}, {"factor": 2}, {"offset": 1}])
def test_a_kernel_follows_a_callee_or_a_constant_in_another_file(install, change):
    assert install()() == 1
    assert install(**change)() == 2


def test_a_kernel_runs_where_no_folder_can_be_written(install, tmp_path, monkeypatch):
    blocked = tmp_path / "kernels" / "__pycache__"
    blocked.write_text("A file stops even root from making a folder.")
    monkeypatch.setenv("HOME", str(blocked))
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    assert install()() == 1


def test_a_full_disk_neither_stops_a_kernel_nor_leaves_a_stale_one(install, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    install()()
    with monkeypatch.context() as patch:
        patch.setattr("numba.core.caching.IndexDataCacheFile._save_data", full)
        assert install(base=2)() == 2
    assert install(base=2, offset=1)() == 3


def test_a_cache_that_was_cut_short_is_made_again(install, tmp_path):
    install()()
    for file in (tmp_path / "kernels" / "__pycache__").iterdir():
        file.write_bytes(b"")
    assert install()() == 1


def test_no_kernel_bypasses_the_decorator():
    users = [file.name for file in (ROOT / "src").rglob("*.py") if "njit" in file.read_text(encoding="utf-8")]
    assert users == ["compiled.py"]
