"""PNG and PDF, drawn by Graphviz from the DOT target."""

from __future__ import annotations

import shutil
import subprocess

from treecc.backends import dot
from treecc.backends.diagram.outline import Outline
from treecc.errors import TreeccError, unknown_name
from treecc.ir import ModelIR

FORMATS = ("png", "pdf")

# Sharp on a slide, yet within the 32,767 pixels a side that Graphviz can draw.
_PNG_OPTIONS = ("-Gdpi=144", "-Gsize=200,200")


def render_image(
    model: ModelIR, format: str, *, tree: int = 0, max_depth: int | None = None
) -> bytes:
    if format not in FORMATS:
        raise unknown_name("image format", format, FORMATS)
    program = shutil.which("dot")
    if program is None:
        raise TreeccError(
            f"{format.upper()} needs Graphviz, whose program 'dot' is not on the PATH; "
            "install it, or use the target 'svg', which needs nothing"
        )
    outline = Outline(model, tree, max_depth)
    deepest = outline.deepest_within(dot.MOST_NODES_DRAWN)
    if outline.max_depth > deepest:
        raise TreeccError(
            f"{format.upper()} is limited to {dot.MOST_NODES_DRAWN:,} nodes; "
            f"cut the tree with --max-depth {deepest}, or use the target 'svg' or 'html'"
        )
    command = [program, f"-T{format}", *(_PNG_OPTIONS if format == "png" else ())]
    drawn = subprocess.run(command, input=dot.source(outline).encode(), capture_output=True)
    if drawn.returncode:
        raise TreeccError(f"Graphviz failed: {drawn.stderr.decode(errors='replace').strip()}")
    return drawn.stdout
