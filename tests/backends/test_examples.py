import runpy

import pytest

from support import EXAMPLES
from treecc.backends import TARGETS

SCRIPT = runpy.run_path(str(EXAMPLES / "make_generated.py"))
FILES = SCRIPT["FILES"]


def onnx_contents(serialized):
    """Return what an ONNX file says, apart from how this version of onnx lays out its bytes."""
    import onnx

    model = onnx.load_from_string(serialized)
    return model.graph, list(model.opset_import)


@pytest.mark.parametrize("name", FILES)
def test_the_generated_examples_are_current(name):
    kept, fresh = (EXAMPLES / "generated" / name).read_bytes(), SCRIPT["generate"](name)
    read = onnx_contents if name.endswith(".onnx") else bytes.decode
    assert read(kept) == read(fresh), f"{name} is stale: run python examples/make_generated.py"


def test_every_target_has_an_example():
    shown = {target for target, _ in FILES.values()}
    assert set(TARGETS) - shown == {"html", "json"}
