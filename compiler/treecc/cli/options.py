"""The flags that commands share, made from the declarations in `treecc.options`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import click

from treecc.ir import ModelIR
from treecc.options.declarations import Declaration, declarations
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.options.training import DecisionOptions, TrainingConfig, TrainOptions

Callback = Callable[..., Any]

_COMMON = "Options"
_READING, _COLUMNS, _MODEL = "Reading the table", "The columns", "The model"
_DECISION, _INPUTS = "Choosing the label", "Other ways to train"
SUMMARY = "The summary"
# These headings end `--help`, in this order. Any others come before them.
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
    declared["no_header"] = Declaration(
        bool, "The file has no header; name its columns column1, column2, ..."
    )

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


def weight_options(callback: Callback) -> Callback:
    """Add --weight and --no-weight to a command, which receives `weight`: a name, None or False."""

    @click.option(
        "--weight",
        metavar="COL",
        help="A column of row weights. Default: the one used in training, if DATA has it.",
    )
    @click.option("--no-weight", is_flag=True, help="Count every row of DATA once.")
    @functools.wraps(callback)
    def with_weight(*, weight: str | None, no_weight: bool, **flags: Any) -> Any:
        if no_weight and weight is not None:
            raise click.UsageError("give --weight or --no-weight, not both")
        return callback(weight=False if no_weight else weight, **flags)

    return with_weight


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
        keywords[keyword] = declaration.parse(given) if declaration.parse else given
    return keywords
