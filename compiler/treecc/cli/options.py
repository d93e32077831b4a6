"""The flags that commands share, made from the declarations in `treecc.options`."""

from __future__ import annotations

import csv
import functools
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import click

from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR
from treecc.options.declarations import Declaration, declarations
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.options.training import DecisionOptions, TrainingConfig, TrainOptions

Command = Callable[..., Any]

all_columns_option = click.option(
    "--all-columns", is_flag=True, help="List every column of a wide table in the summary."
)


trace_option = click.option("--trace", is_flag=True, help="List every decision of the pruning.")


def source_options(command: Command) -> Command:
    """Add the reading options to a command, which receives them as `source`."""
    declared = declarations(SourceOptions)

    @functools.wraps(command)
    def with_source(*args: Any, header_row: int | None, no_header: bool, **given: Any) -> Any:
        if no_header and header_row:
            raise click.UsageError("give --header-row or --no-header, not both")
        given["header"] = 0 if no_header else header_row
        given["names"] = given["names"].split(",") if given["names"] else ()
        given["rename"] = _by_column("rename", given["rename"], "FEATURE=COLUMN")
        source = SourceOptions(**{name: given.pop(name) for name in declared})
        return command(*args, source=source, **given)

    flags = {name: [_flag(name, declaration)] for name, declaration in declared.items()}
    flags["names"] = [_flag("names", declared["names"]._replace(type=str))]
    flags["header"] = [
        _flag("header_row", declared["header"], type=click.IntRange(1)),
        _flag("no_header", Declaration(bool, "Call the columns column1, column2, ...")),
    ]
    return _decorated(with_source, [flag for group in flags.values() for flag in group])


def training_options(command: Command) -> Command:
    """Add DATA and the training options to a command, which receives `data` and `config`."""
    groups = ColumnOptions, TrainOptions, TrainingConfig
    declared = {name: held for group in groups for name, held in declarations(group).items()}

    @functools.wraps(command)
    def with_config(source: SourceOptions, **given: Any) -> Any:
        from treecc.workflows.train import configure

        keywords = asdict(source) | {name: given.pop(name) for name in declared}
        keywords |= _decision(keywords)
        weights = keywords["class_weight"]
        keywords["class_weight"] = (
            "balanced" if weights == ("balanced",) else _numbers_by_label("class_weight", weights)
        )
        keywords["monotone"] = _by_column("monotone", keywords["monotone"], "COL=up or COL=down")
        listed = _by_column("ordered", keywords["ordered"], "COL=A,B,...") or {}
        keywords["ordered"] = {column: _values(text) for column, text in listed.items()} or None
        config = configure(keywords.pop("target"), keywords)
        return command(config=config, **given)

    flags = [_flag(name, declaration) for name, declaration in declared.items()]
    return _decorated(source_options(with_config), [click.argument("data"), *flags])


def decision_options(command: Command) -> Command:
    """Add --cutoff and the like to a command, which receives them as `decision`."""
    declared = declarations(DecisionOptions)

    @functools.wraps(command)
    def with_decision(**given: Any) -> Any:
        asked = _decision({name: given.pop(name) for name in declared})
        return command(decision=DecisionOptions(**asked), **given)

    return _decorated(with_decision, [_flag(*named) for named in declared.items()])


def load_model(path: str, decision: DecisionOptions) -> ModelIR:
    from treecc.ir.model_json import load
    from treecc.options.decisions import decided

    return decided(load(path), decision)


def _decision(given: Mapping[str, Any]) -> dict[str, Any]:
    pairs = {name: _numbers_by_label(name, given[name]) for name in ("cutoff", "cost")}
    return pairs | {"positive": given["positive"]}


def _flag(name: str, declaration: Declaration, **more: Any) -> Callable[[Command], Command]:
    kind, text, metavar, choices, _ = declaration
    settings: dict[str, Any] = {"metavar": metavar, "help": text}
    if choices:
        settings["type"] = click.Choice(choices)
    elif kind in (int, float):
        settings["type"] = kind
    elif kind in (list, dict):
        settings |= {"multiple": True, "help": f"{text} Repeatable."}
    elif kind is bool:
        settings["is_flag"] = True
    return click.option("--" + name.replace("_", "-"), **settings | more)


def _decorated(command: Command, flags: list[Callable[[Command], Command]]) -> Command:
    for flag in reversed(flags):
        command = flag(command)
    return command


def _by_column(name: str, pairs: tuple[str, ...], form: str) -> Mapping[str, str] | None:
    texts: dict[str, str] = {}
    for pair in pairs:
        # A category may hold an equals sign, and a direction holds none.
        column, sign, text = pair.rpartition("=") if name == "monotone" else pair.partition("=")
        if not sign:
            raise TreeccError(f"{option_name(name)} takes {form}, not {pair!r}")
        if texts.setdefault(column, text) != text:
            raise TreeccError(f"{option_name(name)} is given twice for {column!r}")
    return texts or None


def _values(text: str) -> list[str]:
    """A list as a CSV line has it, so that a value with a comma goes in double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))


def _numbers_by_label(name: str, pairs: tuple[str, ...]) -> Mapping[str, float] | None:
    numbers = {}
    for pair in pairs:
        label, _, number = pair.rpartition("=")
        try:
            numbers[label] = float(number)
        except ValueError:
            raise TreeccError(f"{option_name(name)} takes LABEL=NUMBER, not {pair!r}") from None
    return numbers or None
