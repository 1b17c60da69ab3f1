"""`flowtwin explore`."""

import sys
import webbrowser
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from flowtwin.cli.flags import TwinFolder, examples
from flowtwin.cli.terminal import say
from flowtwin.errors import InputError, within

EXAMPLES = examples("flowtwin explore twin", "flowtwin explore twin --port 8050 --keep questions")
KEPT_IN = "explored"


def explore(
    twin: TwinFolder,
    port: Annotated[int, Option(metavar="N", help="The port to listen on. By default, any that is free.")] = 0,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help=f"The folder of kept scenarios. By default, TWIN/{KEPT_IN}.")
    ] = None,
) -> None:
    """Try changes by hand, on a page in your browser.

    The page is served to this computer alone, until you press Ctrl-C. It needs the extra `explore`.
    """
    within("--port", port, 0, 65535)
    if not find_spec("flask"):
        raise InputError("`flowtwin explore` needs Flask. Install flowtwin with its `explore` extra.")
    from flowtwin.explore.server import explorer
    from flowtwin.twin.twin import Twin

    with explorer(Twin.load(twin), keep or twin / KEPT_IN, port) as server:
        address = f"http://{server.host}:{server.port}/"
        say(f"Open {address} in a browser on this computer. Press Ctrl-C here to stop.")
        if sys.stdout.isatty() and sys.platform in ("win32", "darwin"):  # Elsewhere a text browser may take over.
            webbrowser.open(address)
        server.serve_forever()
