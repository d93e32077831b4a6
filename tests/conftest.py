from pathlib import Path

import pytest

pytest_plugins = ["engines"]


@pytest.fixture(scope="session")
def shared_data():
    """A folder of real tables beside the checkout. They are not ours to distribute."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real tables are not beside the checkout")
    return folder
