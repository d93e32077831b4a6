"""The `json` target: the model as trained, in the format of `model.json`."""

from __future__ import annotations

from treecc.ir import ModelIR
from treecc.ir.serialization import dumps


def emit(model: ModelIR) -> str:
    return dumps(model)
