import pytest

from support.sql_models import STUMP
from treecc.ir.model_json import save


@pytest.fixture
def model_file(tmp_path):
    save(STUMP, tmp_path / "model.json")
    return tmp_path / "model.json"
