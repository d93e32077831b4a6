"""`treecc compile`: write a saved model in one of the targets."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from treecc._support.text import series
from treecc.backends import TARGET_BY_SUFFIX, TARGETS, check_options, compile_model
from treecc.cli.options import (
    Callback,
    GroupedCommand,
    add_flags,
    decision_options,
    load_model,
    parse_flags,
)
from treecc.cli.outputs import check_output, deliver, difference_from_file
from treecc.cli.terminal import note
from treecc.errors import TreeccError, unknown_name
from treecc.ir import ModelIR
from treecc.options.training import DecisionOptions

# Graphviz draws these from the target "dot".
_IMAGES = ("png", "pdf")
_TARGET_NAMES = [*TARGETS, *_IMAGES]
_TARGET_BY_SUFFIX = TARGET_BY_SUFFIX | {f".{name}": name for name in _IMAGES}
_TARGET_OPTIONS = {
    keyword: declaration
    for target in TARGETS.values()
    for keyword, declaration in target.options.items()
}


def _heading(keyword: str) -> str:
    """Return the heading in `--help` that names the targets which take an option."""
    names = [name for name, target in TARGETS.items() if keyword in target.options]
    return f"For {series(names, 'and')}"


def _target_flags(callback: Callback) -> Callback:
    """Add a flag to the command for each option that some target takes."""
    return add_flags(callback, _TARGET_OPTIONS, _heading)


@click.command("compile", cls=GroupedCommand)
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--to",
    "target",
    metavar="TARGET",
    help=f"{', '.join(_TARGET_NAMES)}. Default: from the suffix of -o.",
)
@click.option("-o", "--output", metavar="FILE", help="The file to write. Default: standard output.")
@click.option(
    "--check", is_flag=True, help="Write nothing, and exit 1 if the file in -o is out of date."
)
@_target_flags
@decision_options
def command(
    model_path: str,
    decision: DecisionOptions,
    target: str | None,
    output: str | None,
    check: bool,
    **flags: Any,
) -> None:
    """Compile a model to code, a query or a diagram.

    \b
    Examples:
      treecc compile model.json --to python -o predict.py
      treecc compile model.json --to sql --dialect postgres --from customers
      treecc compile model.json --to sql --url sqlite:///shop.db --like customers
      treecc compile model.json --to rules
      treecc compile model.json --max-depth 3 -o tree.svg
      treecc compile model.json --check -o predict.py
    """
    path = Path(output or "")
    target = _choose_target(target, path.suffix.lower())
    if check and output in (None, "-"):
        raise click.UsageError("--check needs the file to compare with, in -o")
    if not check:
        check_output(output)
    model = load_model(model_path, decision)
    options = parse_flags(_TARGET_OPTIONS, flags)
    if "columns" in options:
        options["columns"] = _renamed_columns(options["columns"], list(model.feature_named))
    content = _compile(model, target, path, options)
    if not check:
        deliver(content, output)
    elif difference := difference_from_file(content, path):
        note(f"{output} is not what {model_path} compiles to: {difference}")
        sys.exit(1)
    else:
        note(f"{output} is what {model_path} compiles to.")


def _compile(model: ModelIR, target: str, path: Path, options: dict[str, Any]) -> bytes:
    """Return the bytes of the file at `path`, whose name may supply some options' defaults."""
    if target in _IMAGES:
        from treecc.backends.diagram.dot import render_image

        check_options("dot", options)
        return render_image(model, target, **options)
    check_options(target, options)
    entry = TARGETS[target]
    if entry.options_for_file and path.suffix.lower() in entry.suffixes:
        options = {**entry.options_for_file(path), **options}
    if "url" in options or "like" in options:
        from treecc.indb.sql_schema import fitted_options

        options = fitted_options(options)
    content: str | bytes = compile_model(model, target, **options)
    return content.encode() if isinstance(content, str) else content


def _choose_target(named: str | None, suffix: str) -> str:
    """Return the target that --to names, or else the one that the output's suffix stands for."""
    by_suffix = _TARGET_BY_SUFFIX.get(suffix)
    if named in (None, "dot") and by_suffix in _IMAGES:
        return by_suffix
    # A file's suffix, such as js or py, is also a name for its target.
    target = _TARGET_BY_SUFFIX.get(f".{named}", named) if named else by_suffix
    if target is None:
        raise TreeccError(f"say what to compile to with --to: {', '.join(_TARGET_NAMES)}")
    if target not in _TARGET_NAMES:
        raise unknown_name("target", target, _TARGET_NAMES)
    return target


def _renamed_columns(pairs: Sequence[str], features: list[str]) -> dict[str, str]:
    """Return the column of each feature in the FEATURE=COLUMN pairs of --rename."""
    columns = {}
    for pair in pairs:
        if "=" not in pair:
            raise TreeccError(f"--rename takes FEATURE=COLUMN, not {pair!r}")
        # Either name may hold "=", so the feature is the longest that the pair starts with.
        matches = [name for name in features if pair.startswith(f"{name}=")]
        if not matches:
            raise unknown_name("feature", pair.partition("=")[0], features)
        feature = max(matches, key=len)
        columns[feature] = pair.removeprefix(f"{feature}=")
    return columns
