"""Tells fitted objects and model files apart, hands each to its reader, and has it checked.

Nothing in a file is executed.
"""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from treecc.errors import TreeccError
from treecc.importers import ubjson
from treecc.importers.catboost import CatBoostModel
from treecc.importers.folding import fold
from treecc.importers.foreign import ForeignModel, Oracle, RawColumns, cannot_import, raw_columns
from treecc.importers.lightgbm import LightGBMModel
from treecc.importers.meta_estimators import BoosterModel, FittedReader
from treecc.importers.nested_dict import import_nested_dict
from treecc.importers.precision import read_as_fitted
from treecc.importers.xgboost import XGBoostModel
from treecc.ir import ModelIR
from treecc.ir.validation import check_header, check_scores, validate

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
# A header of fixed size, then the objective and the booster, each after its length.
_XGBOOST_BINARY = re.compile(rb"(binf)?.{137}\0{7}[\w:]+.\0{7}(gbtree|dart|gblinear)", re.DOTALL)
# What reading a document of the wrong shape raises.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def import_fitted(fitted: Any, like: Any, sparse: bool | None) -> ModelIR:
    reader = FittedReader()
    columns = raw_columns(*reader.stored_columns(fitted), like, sparse)
    # The library warns of the made-up tables that its steps are tried on.
    with warnings.catch_warnings(action="ignore"):
        reading = read_as_fitted(lambda raw: reader.read(fitted, raw.inputs, raw), columns)
        foreign, columns, for_either_type = reading
        # A library's own trees are well formed, and checking each node would take many times
        # longer than importing it.
        model = _valid(fold(foreign, columns), check_header, check_scores)
        trees = fold(for_either_type, columns).trees if for_either_type else model.trees
    booster = reader.booster(fitted)
    is_bare = type(fitted).__name__ in ("Booster", "CatBoost")
    oracle = booster.oracle(fitted) if booster and is_bare else _estimator_oracle(fitted, model)
    return replace(_compared(model, foreign, columns, oracle), trees=trees)


def _estimator_oracle(estimator: Any, model: ModelIR) -> Oracle:
    name = type(estimator).__name__
    if not model.output.is_classifier:
        return Oracle(name, estimator.predict)
    if not hasattr(estimator, "predict_proba"):
        raise cannot_import(f"a {name} whose objective classifies", "import its Booster")
    order = np.argsort(estimator.classes_)
    gives_labels = model.origin.objective != "custom"  # LightGBM then predicts raw scores
    labels = estimator.predict if gives_labels else None
    return Oracle(name, lambda table: np.asarray(estimator.predict_proba(table))[:, order], labels)


def import_file(path: str | os.PathLike[str], like: Any, sparse: bool | None) -> ModelIR:
    name = repr(str(path))
    try:
        data = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TreeccError(f"cannot read {name[:200]}: {reason}") from None
    if _XGBOOST_BINARY.match(data):
        raise cannot_import(
            name,
            "it is in XGBoost's old binary format; convert it with XGBoost 1.0 to 3.0, by "
            f"xgboost.Booster(model_file={name}).save_model('model.json')",
        )
    if data.startswith(b"CBM1"):
        raise cannot_import(
            name,
            "it is in CatBoost's binary format; convert it by "
            f"catboost.CatBoost().load_model({name}).save_model('model.json', format='json')",
        )
    if data.startswith(b"\x80") or Path(path).suffix in _PICKLE_SUFFIXES:
        raise cannot_import(
            name,
            "it is a pickle, and loading one can run any code; if you trust it, load it in Python "
            "and pass the object to treecc.import_model",
        )
    try:
        return _import_content(data, name, like, sparse)
    except TreeccError:
        raise
    except _DAMAGE as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise cannot_import(name, f"the model is damaged ({reason})") from error


def _import_content(data: bytes, name: str, like: Any, sparse: bool | None) -> ModelIR:
    if re.match(rb"(\xef\xbb\xbf)?tree\r?\n", data):
        return _import_saved(LightGBMModel(data.decode("utf-8-sig")), like, sparse)
    if data.startswith(b"{L"):
        return import_document(ubjson.loads(data), like, sparse)
    try:
        document = json.loads(data)
    except ValueError as error:
        try:
            literal = ast.literal_eval(data.decode("utf-8-sig"))
        except (ValueError, TypeError, SyntaxError, MemoryError):
            if data.lstrip().startswith(b"{"):
                raise error from None
            raise cannot_import(
                name,
                "it is no LightGBM text model, XGBoost JSON or UBJSON model, CatBoost JSON model "
                "or nested dict",
            ) from None
        return import_document(literal, like, sparse)
    return import_document(document, like, sparse, keys_are_text=True)


def import_document(
    document: Any, like: Any, sparse: bool | None, *, keys_are_text: bool = False
) -> ModelIR:
    keys = document.keys() if hasattr(document, "keys") else set()
    if keys >= {"learner", "version"}:
        return _import_saved(XGBoostModel.from_file(document), like, sparse)
    if keys >= {"features_info", "model_info"}:
        return _import_saved(CatBoostModel(document), like, sparse)
    if keys >= {"features", "output", "trees"}:
        raise TreeccError("this is a treecc model already; it needs no import")
    is_list = isinstance(document, list)
    if "tree_info" in keys or (is_list and "nodeid" in str(document[:1])):
        raise cannot_import("a dump of a model's trees", "write the model with save_model instead")
    if is_list:
        raise cannot_import("a list of trees", "it does not say how they combine")
    model = _valid(import_nested_dict(document, keys_are_text=keys_are_text), validate)
    return _noted(model, "read strictly; a nested dict has no library to compare with")


def _import_saved(booster: BoosterModel, like: Any, sparse: bool | None) -> ModelIR:
    """What is not known of a file is refused, unless the installed library vouches for it."""
    written_by = f"{booster.library} {'.'.join(map(str, booster.version))}".strip()
    what = f"this model of {written_by}"
    installed = _installed_version(booster.library) if booster.is_untested else None
    # An older library would pass over a new field just as treecc does.
    if (unknown := booster.unknown_fields()) and not (installed and installed >= booster.version):
        raise cannot_import(
            what,
            f"treecc does not know its field {unknown[0][:80]!r}, which may change predictions; "
            "load it with the library that wrote it, and pass the object to treecc.import_model",
        )
    if booster.is_untested and not installed:
        raise cannot_import(
            what,
            f"that version is newer than any that treecc was tested with; install "
            f"{booster.library} beside treecc, so that the import can be compared with it",
        )
    columns = raw_columns(booster.names, booster.n_inputs, like, sparse)
    foreign = booster.read(columns.inputs, columns)
    model = _valid(fold(foreign, columns), validate)
    if not booster.is_untested:
        return _noted(
            model, f"read strictly as a file of {written_by}, without running that library"
        )
    try:
        oracle = booster.oracle()
    except Exception as error:  # each library has its own
        raise cannot_import(
            what,
            "that version is newer than any that treecc was tested with, and the installed "
            f"{booster.library} cannot load it either; upgrade that",
        ) from error
    return _compared(model, foreign, columns, oracle)


def _installed_version(library: str) -> tuple[int, ...] | None:
    try:
        return tuple(map(int, re.findall(r"\d+", import_module(library.lower()).__version__)[:3]))
    except ImportError:
        return None


def _valid(model: ModelIR, *checks: Callable[[ModelIR], None]) -> ModelIR:
    try:
        for check in checks:
            check(model)
    except TreeccError as error:
        raise cannot_import("this model", str(error)) from None
    return model


def _compared(
    model: ModelIR, foreign: ForeignModel, columns: RawColumns, oracle: Oracle
) -> ModelIR:
    from treecc.importers.self_check import check_import  # a file needs no pandas

    n_rows = check_import(model, foreign, columns, oracle)
    return _noted(model, f"agrees with the {oracle.name} on {n_rows:,} generated rows")


def _noted(model: ModelIR, how: str) -> ModelIR:
    return model.with_origin(checked=how)
