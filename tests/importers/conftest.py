import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="package")
def one_library_thread():
    """On tables this small, OpenMP's threads only wait for one another."""
    with threadpool_limits(1):
        yield
