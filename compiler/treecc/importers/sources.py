"""Tells fitted objects and model files apart, hands each to its reader, and has it checked.

Nothing in a file is executed.
"""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from treecc.errors import TreeccError
from treecc.importers import ubjson
from treecc.importers.catboost import CatBoostModel
from treecc.importers.float_types import read_as_fitted
from treecc.importers.folding import fold
from treecc.importers.foreign import ForeignModel, Oracle, RawColumns, cannot_import, raw_columns
from treecc.importers.library_warnings import ignoring_warnings
from treecc.importers.lightgbm import LightGBMModel
from treecc.importers.meta_estimators import BoosterModel, FittedReader
from treecc.importers.nested_dict import import_nested_dict
from treecc.importers.options import ImportOptions
from treecc.importers.xgboost import XGBoostModel
from treecc.ir import ModelIR
from treecc.ir.model_json import TOO_LARGE, read_within_limit
from treecc.ir.validation import check_header, check_scores, validate

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
# A header of fixed size, then the objective and the booster, each after its length.
_XGBOOST_BINARY = re.compile(rb"(binf)?.{137}\0{7}[\w:]+.\0{7}(gbtree|dart|gblinear)", re.DOTALL)
# After any byte order mark and white space, a file of `_START_BYTES` or more must start like this.
_MODEL_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*([{\[(#]|tree|CBM1)")
_START_BYTES = 4096
_MAX_LITERAL_BYTES = 2**25  # Python's parser takes about a hundred times this in memory
_NO_MODEL = "it is no LightGBM, XGBoost or CatBoost model file, and no nested dict"
# The errors that a reader may raise on a document of the wrong shape.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def import_fitted(fitted: Any, options: ImportOptions) -> ModelIR:
    """Import a fitted object, and compare the result with its own predictions."""
    reader = FittedReader()
    columns = raw_columns(*reader.stored_columns(fitted), options)
    booster = reader.booster(fitted)
    if booster:
        booster.apply_options(options)
    else:
        options.refuse_all_but()
    with ignoring_warnings():
        reading = read_as_fitted(lambda raw: reader.read(fitted, raw.inputs, raw), columns)
        foreign, columns, for_either_type = reading
        # A library's own trees are well formed, and checking each node would take many times
        # longer than importing it.
        model = _valid(fold(foreign, columns), check_header, check_scores)
        trees = fold(for_either_type, columns).trees if for_either_type else model.trees
    is_bare = type(fitted).__name__ in ("Booster", "CatBoost")
    oracle = booster.oracle(fitted) if booster and is_bare else _estimator_oracle(fitted, model)
    return replace(_self_checked(model, foreign, columns, oracle), trees=trees)


def _estimator_oracle(estimator: Any, model: ModelIR) -> Oracle:
    """Return the answers of an estimator with scikit-learn's interface."""
    name = type(estimator).__name__
    if model.origin.algorithm == "scikit-learn IsolationForest":
        return Oracle(name, lambda table: -estimator.score_samples(table))
    if not model.output.is_classifier:
        return Oracle(name, estimator.predict)
    if not hasattr(estimator, "predict_proba"):
        raise cannot_import(f"a {name} whose objective classifies", "import its Booster")
    order = np.argsort(estimator.classes_)
    gives_labels = model.origin.objective != "custom"  # LightGBM then predicts raw scores
    labels = estimator.predict if gives_labels else None
    return Oracle(name, lambda table: np.asarray(estimator.predict_proba(table))[:, order], labels)


def import_file(path: str | os.PathLike[str], options: ImportOptions) -> ModelIR:
    """Import the model file at `path`, telling its format from its content."""
    name = repr(str(path))
    try:
        with Path(path).open("rb") as stream:
            start = stream.read(_START_BYTES)
            _check_start(start, Path(path).suffix, name)
            rest = read_within_limit(stream)
    except TreeccError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TreeccError(f"cannot read {name[:200]}: {reason}") from None
    if rest is None:
        raise cannot_import(name, f"it is {TOO_LARGE}")
    data = start + rest
    del rest  # so that a large file is not held twice
    try:
        return _import_content(data, name, options)
    except TreeccError:
        raise
    except _DAMAGE as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise cannot_import(name, f"the model is damaged ({reason})") from error


def _check_start(start: bytes, suffix: str, name: str) -> None:
    """Refuse a file whose first bytes or suffix show that it cannot be imported."""
    if _XGBOOST_BINARY.match(start):
        raise cannot_import(
            name,
            "it is in XGBoost's old binary format; convert it with XGBoost 1.0 to 3.0, by "
            f"xgboost.Booster(model_file={name}).save_model('model.json')",
        )
    if start.startswith(b"\x80") or suffix in _PICKLE_SUFFIXES:
        raise cannot_import(
            name,
            "it is a pickle, and loading one can run any code; if you trust it, load it in Python "
            "and pass the object to treecc.import_model",
        )
    if len(start) == _START_BYTES and not _MODEL_START.match(start):
        raise cannot_import(name, _NO_MODEL)


def _import_content(data: bytes, name: str, options: ImportOptions) -> ModelIR:
    """Import a file's bytes, in whichever format they are."""
    if re.match(rb"(\xef\xbb\xbf)?tree\r?\n", data):
        return _import_saved(LightGBMModel(data.decode("utf-8-sig")), options)
    if data.startswith(b"CBM1"):
        return import_fitted(_load_catboost_binary(data, name), options)
    if data.startswith(b"{L"):
        return import_document(ubjson.loads(data), options)
    try:
        document = json.loads(data)
    except ValueError as json_error:
        if len(data) > _MAX_LITERAL_BYTES:
            raise
        try:
            literal = ast.literal_eval(data.decode("utf-8-sig"))
        except (ValueError, TypeError, SyntaxError, MemoryError):
            if data.lstrip().startswith(b"{"):
                raise json_error from None
            raise cannot_import(name, _NO_MODEL) from None
        return import_document(literal, options)
    return import_document(document, options, keys_are_text=True)


def _load_catboost_binary(data: bytes, name: str) -> Any:
    """Return the model in a .cbm file, which only CatBoost itself can read."""
    try:
        catboost = import_module("catboost")
    except ImportError:
        raise cannot_import(
            name,
            "it is in CatBoost's binary format; install catboost beside treecc, or write the "
            "model with save_model('model.json', format='json')",
        ) from None
    try:
        return catboost.CatBoost().load_model(blob=data)
    except catboost.CatBoostError as error:
        raise ValueError("CatBoost cannot load it") from error


def import_document(
    document: Any, options: ImportOptions, *, keys_are_text: bool = False
) -> ModelIR:
    """Import a parsed XGBoost or CatBoost document, or a nested dict."""
    keys = document.keys() if hasattr(document, "keys") else set()
    if keys >= {"learner", "version"}:
        return _import_saved(XGBoostModel.from_file(document), options)
    if keys >= {"features_info", "model_info"}:
        return _import_saved(CatBoostModel(document), options)
    if keys >= {"features", "output", "trees"}:
        raise TreeccError("this is a treecc model already; it needs no import")
    is_list = isinstance(document, list)
    if "tree_info" in keys or (is_list and "nodeid" in str(document[:1])):
        raise cannot_import("a dump of a model's trees", "write the model with save_model instead")
    if is_list:
        raise cannot_import("a list of trees", "it does not say how they combine")
    options.refuse_all_but()
    model = _valid(import_nested_dict(document, keys_are_text=keys_are_text), validate)
    return _with_check_note(model, "read strictly; a nested dict has no library to compare with")


def _import_saved(booster: BoosterModel, options: ImportOptions) -> ModelIR:
    """Import a model that was parsed from a file.

    Unknown fields are refused. A newer version is compared with the installed library.
    """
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
    columns = raw_columns(booster.names, booster.n_inputs, options)
    booster.apply_options(options)
    foreign = booster.read(columns.inputs, columns)
    model = _valid(fold(foreign, columns), validate)
    if not booster.is_untested:
        return _with_check_note(
            model, f"read strictly as a file of {written_by}, without running that library"
        )
    try:
        oracle = booster.oracle()
    except Exception as error:  # each library raises its own type
        reason = str(error).partition("\n")[0][:200]
        raise cannot_import(
            what,
            "that version is newer than any that treecc was tested with, and the installed "
            f"{booster.library} cannot load it ({reason}); unless the file is damaged, "
            f"upgrade {booster.library}",
        ) from error
    return _self_checked(model, foreign, columns, oracle)


def _installed_version(library: str) -> tuple[int, ...] | None:
    """Return the version of an installed library, or None if it is absent."""
    try:
        return tuple(map(int, re.findall(r"\d+", import_module(library.lower()).__version__)[:3]))
    except ImportError:
        return None


def _valid(model: ModelIR, *checks: Callable[[ModelIR], None]) -> ModelIR:
    """Return the model if it passes the `checks`, and refuse the import otherwise."""
    try:
        for check in checks:
            check(model)
    except TreeccError as error:
        raise cannot_import("this model", str(error)) from None
    return model


def _self_checked(
    model: ModelIR, foreign: ForeignModel, columns: RawColumns, oracle: Oracle
) -> ModelIR:
    """Run the self-check, and return the model with the result noted in its origin."""
    from treecc.importers.self_check import check_import  # a file needs no pandas

    n_generated, n_given = check_import(model, foreign, columns, oracle)
    given = f"{n_given:,} rows of the given table and " if n_given else ""
    return _with_check_note(
        model, f"agrees with the {oracle.name} on {given}{n_generated:,} generated rows"
    )


def _with_check_note(model: ModelIR, how: str) -> ModelIR:
    """Return the model with a note in its origin on how it was checked."""
    return model.with_origin(checked=how)
