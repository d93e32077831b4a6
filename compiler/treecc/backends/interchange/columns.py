"""What ONNX and PMML share: each column is an input of a fixed type, under its own name."""

from __future__ import annotations

from collections.abc import Collection

from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ModelIR, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.lowering.category_codes import category_texts


def input_features(model: ModelIR, target: str) -> tuple[Feature, ...]:
    """Return the features that are inputs. A model that tests none still has one, for its rows."""
    features = model.tested_features or model.features[:1]
    if not features:
        raise TreeccError(f"{target} needs an input, and this model has no feature")
    for feature in features:
        is_code = feature.value_type is ValueType.INTEGER
        if is_code and any(abs(int(code)) >= EXACT_INTEGERS for code in feature.categories):
            raise TreeccError(
                f"{target} takes the codes of {feature.name!r} as doubles, which would round "
                "them; train with that column as text"
            )
    return features


def is_text(feature: Feature) -> bool:
    """Return whether a feature's input is a string. All others are typed values."""
    return feature.kind is Kind.CATEGORY and feature.value_type is ValueType.TEXT


def spellings_of(
    feature: Feature, meanings: Collection[Value | None]
) -> tuple[list[str], list[str]]:
    """Return the exact texts, and those in lower case, that stand for any of these categories.

    None stands for a missing value.
    """
    chosen, texts = set(meanings), category_texts(feature)
    exact = [text for text, meant in {**texts.exact, "": None}.items() if meant in chosen]
    return exact, [text for text, meant in texts.any_case.items() if meant in chosen]
