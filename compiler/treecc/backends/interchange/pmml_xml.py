"""PMML's small elements, and the text of a whole document."""

from __future__ import annotations

import math
import re
from xml.etree.ElementTree import Element, indent, tostring

from treecc.errors import TreeccError
from treecc.ir import Value

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def element(tag: str, *children: Element, **attributes: Value) -> Element:
    """Return an XML element with these children and attributes."""
    made = Element(tag, {name: text_of(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def text_of(value: Value) -> str:
    """Return a value as XML Schema spells it. A float reads back exactly."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and math.isinf(value):
        return "INF" if value > 0 else "-INF"
    return str(value)


def apply(function: str, *arguments: Element) -> Element:
    """Return a call of one of PMML's built-in functions."""
    return element("Apply", *arguments, function=function)


def field_ref(name: str) -> Element:
    return element("FieldRef", field=name)


def constant(value: str | float) -> Element:
    made = element("Constant", dataType="string" if isinstance(value, str) else "double")
    made.text = text_of(value)
    return made


def document_text(root: Element) -> str:
    """Return the indented document. Refuses text that XML cannot hold."""
    indent(root)
    text = tostring(root, encoding="unicode")
    if found := _NOT_IN_XML.search(text):
        raise TreeccError(
            f"XML cannot hold the character {found[0]!r}, which this model has in a name or a "
            "category; remove it from the training data"
        )
    # A parser would read a bare carriage return as a line feed.
    text = text.replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
