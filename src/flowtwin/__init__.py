"""Learn a digital twin of an emergency department from its event log, and ask it what-if questions.

Names are imported when they are first used, so that the command line starts at once.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowtwin.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # A leading underscore or a subpackage must not load the whole library: `import` probes for both.
    if not name.startswith("_") and find_spec(f"{__name__}.{name}") is None:
        api = import_module("flowtwin.api")
        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'flowtwin' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(import_module("flowtwin.api").__all__)
