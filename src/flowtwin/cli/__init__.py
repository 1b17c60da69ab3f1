"""The command line: it parses arguments, calls the library and prints.

Commands import the library inside their functions, so that `--help` answers at once.
"""

from flowtwin.cli.app import main

__all__ = ["main"]
