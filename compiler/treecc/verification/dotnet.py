"""Builds C# by calling the SDK's compiler, which is far quicker than `dotnet build`.

It needs no project and no package feed. It also sends no telemetry, which only the SDK's own
commands do.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from treecc.verification.programs import output_lines

_MIN_VERSION = 8
_FLAGS = ("-nologo", "-noconfig", "-langversion:12", "-nullable:enable", "-warn:9", "-warnaserror")
_LIBRARIES = ("Runtime", "Collections", "Console", "Memory", "Text.Json")


class DotnetSdk(NamedTuple):
    compiler: Path
    references: Path  # the folder of the standard library's reference assemblies
    runtime_version: str


def unavailable() -> str | None:
    """Return why C# cannot be run on this machine, or None if it can."""
    if shutil.which("dotnet") and _newest_sdk():
        return None
    return f"the .NET SDK, version {_MIN_VERSION} or later, is not installed"


def build(folder: str, sources: Iterable[str]) -> list[str]:
    """Compile source files in `folder`, with warnings as errors. Return the command to run them."""
    sdk = _newest_sdk()
    assert sdk
    references = [f"-reference:{sdk.references / f'System.{name}.dll'}" for name in _LIBRARIES]
    compiler = ["dotnet", str(sdk.compiler), *_FLAGS, *references]
    output_lines([*compiler, "-out:program.dll", *sources], folder)
    options = {
        "framework": {"name": "Microsoft.NETCore.App", "version": sdk.runtime_version},
        "configProperties": {"System.Globalization.Invariant": True},
    }
    Path(folder, "program.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return ["dotnet", "program.dll"]


@cache
def _newest_sdk() -> DotnetSdk | None:
    """Return the parts of the newest SDK, or None if there is none that is new enough."""
    command = ["dotnet", "--list-sdks"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    installed = re.findall(r"^((\d+)\S*) \[(.*)]$", listing, re.MULTILINE)  # oldest first
    if not installed:
        return None
    version, major, folder = installed[-1]
    packs = Path(folder).parent / "packs" / "Microsoft.NETCore.App.Ref"
    references = next(packs.glob(f"{major}.*/ref/net{major}.0"), None)
    if int(major) < _MIN_VERSION or references is None:
        return None
    compiler = Path(folder, version, "Roslyn", "bincore", "csc.dll")
    return DotnetSdk(compiler, references, f"{major}.0.0")
