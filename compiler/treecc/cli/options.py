"""The flags that commands share, made from the declarations in `treecc.options`."""

from __future__ import annotations

import csv
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import click

from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR
from treecc.options.declarations import Declaration, declarations
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.options.training import DecisionOptions, TrainingConfig, TrainOptions

Callback = Callable[..., Any]

_COMMON = "Options"
_READING, _COLUMNS, _MODEL = "Reading the table", "The columns", "The model"
_DECISION, _INPUTS = "Choosing the label", "Other ways to train"
SUMMARY = "The summary"
# The order in `--help`. Other headings follow the first of these.
_LATER_HEADINGS = (_COLUMNS, _MODEL, _DECISION, _INPUTS, _READING, SUMMARY)
_COMMON_IN_TRAINING = ("target", "ignore", "algorithm", "max_leaves", "max_depth")


class GroupedOption(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *args: Any, heading: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.heading = heading


class GroupedCommand(click.Command):
    """A command whose `--help` lists its options under headings, the common ones first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {_COMMON: []}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                heading = param.heading if isinstance(param, GroupedOption) else _COMMON
                sections.setdefault(heading, []).append(record)
        first = [heading for heading in sections if heading not in _LATER_HEADINGS]
        later = [heading for heading in _LATER_HEADINGS if heading in sections]
        for heading in first + later:
            with formatter.section(heading):
                formatter.write_dl(sections[heading])


all_columns_option = click.option(
    "--all-columns",
    is_flag=True,
    help="List every column of a wide table.",
    cls=GroupedOption,
    heading=SUMMARY,
)
trace_option = click.option(
    "--trace",
    is_flag=True,
    help="List every decision of the pruning.",
    cls=GroupedOption,
    heading=SUMMARY,
)


def source_options(callback: Callback) -> Callback:
    """Add the reading options to a command, which receives them as `source`."""
    declared = dict(declarations(SourceOptions))
    # On the command line, the names are one list with commas, and `header` is two flags.
    declared["names"] = replace(declared["names"], type=str)
    declared["header_row"] = replace(declared.pop("header"), minimum=1)
    declared["no_header"] = Declaration(bool, "There is no row of names. Use column1, column2, ...")

    @functools.wraps(callback)
    def with_source(*args: Any, **flags: Any) -> Any:
        keywords = parse_flags(declared, flags)
        header = declared["header_row"].checked("header_row", keywords.pop("header_row", None))
        if keywords.pop("no_header", False):
            if header is not None:
                raise click.UsageError("give --header-row or --no-header, not both")
            header = 0
        source = SourceOptions(header=header, **keywords)
        return callback(*args, source=source, **flags)

    return add_flags(with_source, declared, lambda _: _READING)


def training_options(callback: Callback) -> Callback:
    """Add DATA and the training options to a command, which receives `data` and `config`."""
    # A later group's heading wins, since `TrainOptions` includes the decision's options.
    groups = {
        ColumnOptions: _COLUMNS,
        TrainOptions: _MODEL,
        DecisionOptions: _DECISION,
        TrainingConfig: _INPUTS,
    }
    declared: dict[str, Declaration] = {}
    headings: dict[str, str] = {}
    for group, heading in groups.items():
        declared |= declarations(group)
        headings |= dict.fromkeys(declarations(group), heading)
    headings |= dict.fromkeys(_COMMON_IN_TRAINING, _COMMON)

    @functools.wraps(callback)
    def with_config(source: SourceOptions, **flags: Any) -> Any:
        from treecc.workflows.train import configure

        keywords = asdict(source) | parse_flags(declared, flags)
        config = configure(keywords.pop("target", None), keywords)
        return callback(config=config, **flags)

    with_flags = add_flags(source_options(with_config), declared, headings.__getitem__)
    return click.argument("data")(with_flags)


def decision_options(callback: Callback) -> Callback:
    """Add --cutoff, --cost and --positive to a command, which receives them as `decision`."""
    declared = declarations(DecisionOptions)

    @functools.wraps(callback)
    def with_decision(**flags: Any) -> Any:
        decision = DecisionOptions(**parse_flags(declared, flags))
        return callback(decision=decision, **flags)

    return add_flags(with_decision, declared, lambda _: _DECISION)


def load_model(path: str, decision: DecisionOptions) -> ModelIR:
    """Load a model, and apply the cut-offs or costs that the command was given."""
    from treecc.ir.model_json import load
    from treecc.options.decisions import decided

    return decided(load(path), decision)


def add_flags(
    callback: Callback, declared: Mapping[str, Declaration], heading_of: Callable[[str], str]
) -> Callback:
    """Add a flag to a command for each declared option."""
    for keyword, declaration in reversed(list(declared.items())):
        settings: dict[str, Any] = {"metavar": declaration.metavar, "help": declaration.help}
        if declaration.choices:
            settings["type"] = click.Choice(declaration.choices)
        elif declaration.type in (int, float):
            settings["type"] = declaration.type
        elif declaration.type in (list, dict):
            settings |= {"multiple": True, "help": f"{declaration.help} Repeatable."}
        elif declaration.type is bool:
            settings |= {"is_flag": True, "default": None}
        flag = declaration.flag or "--" + keyword.replace("_", "-")
        add = click.option(
            flag, keyword, cls=GroupedOption, heading=heading_of(keyword), **settings
        )
        callback = add(callback)
    return callback


def parse_flags(declared: Mapping[str, Declaration], flags: dict[str, Any]) -> dict[str, Any]:
    """Take the declared options out of `flags`, and return the values of those that were given."""
    keywords = {}
    for keyword, declaration in declared.items():
        given = flags.pop(keyword)
        if given is None or given == ():
            continue
        parse = declaration.parse or _PARSERS.get(keyword)
        keywords[keyword] = parse(given) if parse else given
    return keywords


def _texts_by_column(keyword: str, form: str, pairs: Sequence[str]) -> dict[str, str]:
    """Return the text that each COLUMN=TEXT pair gives its column."""
    texts: dict[str, str] = {}
    for pair in pairs:
        # A category may hold an equals sign, but a direction cannot.
        column, sign, text = pair.rpartition("=") if keyword == "monotone" else pair.partition("=")
        if not sign:
            raise TreeccError(f"{option_name(keyword)} takes {form}, not {pair!r}")
        if texts.setdefault(column, text) != text:
            raise TreeccError(f"{option_name(keyword)} is given twice for {column!r}")
    return texts


def _orders(pairs: Sequence[str]) -> dict[str, list[str]]:
    """Return each column's categories. As in CSV, one with a comma goes in double quotes."""
    orders = {}
    for column, text in _texts_by_column("ordered", "COL=A,B,...", pairs).items():
        line = " ".join(text.splitlines())
        orders[column] = next(csv.reader([line], skipinitialspace=True))
    return orders


def _numbers_by_label(keyword: str, pairs: Sequence[str]) -> dict[str, float]:
    """Return the number that each LABEL=NUMBER pair gives its label."""
    numbers = {}
    for pair in pairs:
        label, _, number = pair.rpartition("=")
        try:
            numbers[label] = float(number)
        except ValueError:
            raise TreeccError(f"{option_name(keyword)} takes LABEL=NUMBER, not {pair!r}") from None
    return numbers


def _class_weights(pairs: tuple[str, ...]) -> str | dict[str, float]:
    return "balanced" if pairs == ("balanced",) else _numbers_by_label("class_weight", pairs)


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "names": lambda text: text.split(",") if text else (),
    "rename": functools.partial(_texts_by_column, "rename", "FEATURE=COLUMN"),
    "monotone": functools.partial(_texts_by_column, "monotone", "COL=up or COL=down"),
    "ordered": _orders,
    "class_weight": _class_weights,
    "cutoff": functools.partial(_numbers_by_label, "cutoff"),
    "cost": functools.partial(_numbers_by_label, "cost"),
}
