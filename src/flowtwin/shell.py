"""Commands as flowtwin prints them, which paste into PowerShell and into a POSIX shell alike."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import PurePath

_PLAIN = re.compile(r"--[a-z-]+=?|[\w./][\w./:=+-]*", re.ASCII)
_APOSTROPHE = re.compile("['\u2018-\u201b]")  # PowerShell ends a text at the curly ones too.
_READ_IN_DOUBLE_QUOTES = re.compile('["$`!\\\\\u201c-\u201e]')


def command_line(arguments: Iterable[object]) -> str:
    words: list[str] = []
    for given in arguments:
        argument = given.as_posix() if isinstance(given, PurePath) else str(given)  # Windows takes "/" too.
        if argument or not words:
            words.append(_quoted(argument))
        else:
            words[-1] += "="  # Windows PowerShell drops an empty argument, so an empty value joins its flag.
    return " ".join(words)


def _quoted(argument: str) -> str:
    if _PLAIN.fullmatch(argument):
        return argument
    if not _APOSTROPHE.search(argument):
        return f"'{argument}'"
    if not _READ_IN_DOUBLE_QUOTES.search(argument):
        return f'"{argument}"'
    # No spelling suits both, so it is that of this computer's own shell.
    return "'" + _APOSTROPHE.sub(r"\g<0>\g<0>", argument) + "'" if os.name == "nt" else shlex.quote(argument)
