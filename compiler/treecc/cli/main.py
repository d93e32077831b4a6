"""The `treecc` command: finds the subcommand, and turns each failure into one message."""

from __future__ import annotations

import importlib
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from treecc.cli.terminal import note
from treecc.cli.warm_up import compiling_side_by_side
from treecc.errors import TreeccError, options_as_flags, unknown_name

# Each is a module of this package with a click command called `command`.
COMMANDS = {
    "build": "build",
    "train": "train",
    "compile": "compile",
    "predict": "predict",
    "verify": "verify",
    "evaluate": "evaluate",
    "segments": "segments",
    "compare": "compare",
    "show": "show",
    "import": "import_model",
    "warm-up": "warm_up",
}

_BAD_INPUT = 2
# What a shell reports for a process that the signal ended.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


class _Commands(click.Group):
    """Imports a subcommand only when it is run, and reports its failures as messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown_name("command", cmd_name, COMMANDS)
        command: click.Command = importlib.import_module(f"treecc.cli.{COMMANDS[cmd_name]}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        params = command.params if command else []
        flags = {str(param.name): max(param.opts, key=len) for param in params}
        # `build` and `verify` also compile, so their messages may suggest --rename of `compile`.
        ctx.with_resource(options_as_flags({"columns": "--rename"} | flags))
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_as_messages(), _notes_shown(), compiling_side_by_side():
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # a full disk must be found while it can still be reported


@click.group(
    "treecc",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="treecc")
def cli() -> None:
    """Train a decision tree and compile it to code that runs without treecc.

    \b
    Examples:
      treecc build churn.csv --target churned -o out
      python out/predict.py new.csv
      treecc compile out/model.json --to sql --dialect postgres
    """


@contextmanager
def _failures_as_messages() -> Iterator[None]:
    """Turn each expected failure into one line on standard error, and an exit status."""
    try:
        yield
    except TreeccError as error:
        _fail(str(error))
    except click.UsageError as error:
        hint = f" (see '{error.ctx.command_path} --help')" if error.ctx else ""
        _fail(error.format_message() + hint)
    except KeyboardInterrupt:
        _fail("interrupted", _INTERRUPTED)
    except MemoryError:
        _fail("out of memory; try fewer rows or columns, or a smaller model")
    except BrokenPipeError:
        sys.exit(_BROKEN_PIPE)
    except OSError as error:
        where = f": {error.filename!r}" if error.filename else ""
        _fail(f"{error.strerror or error}{where}")


def _fail(message: str, status: int = _BAD_INPUT) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _notes_shown() -> Iterator[None]:
    """Show the package's log messages on standard error."""
    logger, handler = logging.getLogger("treecc"), _NoteHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
