"""Helpers that tests of every part share."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from treecc.cli.main import cli
from treecc.tables.conversion import columns_of, encode, require_columns

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"

is_quick = False  # conftest sets it


class Outcome(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def encode_columns(frame, features):
    columns = columns_of(frame)
    require_columns(list(columns), [feature.name for feature in features])
    return {feature.name: encode(columns[feature.name], feature) for feature in features}


def require(available, what):
    """Skip the test for want of `what`. CI installs everything, so there it fails instead."""
    if available:
        return
    if is_quick:
        pytest.skip(f"it needs {what}; give --slow")
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is not available")
    pytest.skip(f"{what} is not available")


def run_cli(*args, stdin=None):
    """Run the command line in this process. An exception that would be a traceback is raised."""
    result = CliRunner().invoke(cli, list(map(str, args)), input=stdin, catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout_bytes.decode(), result.stderr)
