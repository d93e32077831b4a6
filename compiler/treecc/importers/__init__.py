"""Other libraries' models as IR.

A reader turns a library's model into a `ForeignModel`: binary trees over derived columns, each a
function of one raw column. `folding` restates the trees as tests on the raw columns, and
`self_check` compares the result with the library's own predictions.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from treecc.errors import TreeccError, option_name
from treecc.importers.options import ImportOptions
from treecc.importers.sources import import_document, import_file, import_fitted
from treecc.ir import ModelIR

__all__ = ["import_model"]


def import_model(model: Any, *, target: str | None = None, **given: Any) -> ModelIR:
    """Import a fitted model, a nested dict, or the model file at a path.

    `target` names the predicted column. The other keywords are the fields of `ImportOptions`.
    """
    options = ImportOptions(**given)
    if isinstance(model, str | os.PathLike):
        imported = import_file(model, options)
    elif isinstance(model, Mapping | list):
        imported = import_document(model, options)
    else:
        imported = import_fitted(model, options)
    if target is None:
        return imported
    if not isinstance(target, str) or not target or target in imported.feature_named:
        name = option_name("target")
        raise TreeccError(f"{name} must be a name that no feature has, not {target!r}")
    return replace(imported, output=replace(imported.output, name=target))
