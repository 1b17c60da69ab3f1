"""Refuses a flag that takes one value and is given several. The parser alone would silently keep the last."""

from copy import copy
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperOption

from flowtwin.errors import listing


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        collecting = copy(self)
        collecting.params = [copy(parameter) for parameter in self.params]
        options = [each for each in collecting.params if isinstance(each, TyperOption)]
        single = [option for option in options if not (option.multiple or option.is_flag)]
        for option in single:
            option.multiple = True
        given = collecting.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            typed = given.get(str(option.name))
            if isinstance(typed, list) and len(set(typed)) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, but is given {listing(typed)}. Keep one.")
        return super().parse_args(ctx, args)


def refuse_repeats(*apps: Typer) -> None:
    """In every command that these have so far."""
    for app in apps:
        for command in app.registered_commands:
            command.cls = _Command
