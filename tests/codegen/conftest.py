import pytest

from treecc.backends.program import plan

pytest.register_assert_rewrite("codegen.checks")


@pytest.fixture(params=["code", "table"])
def form(request, monkeypatch):
    """Runs a test on small models both as `if`s and as the table that huge ones become."""
    if request.param == "table":
        monkeypatch.setattr(plan, "MOST_LEAVES_AS_CODE", 0)
