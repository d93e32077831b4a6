from contextlib import closing

import pytest

from support.sql_tables import SparkTable, UserDatabase

SERVERS = ("postgres", "mariadb", "mysql")


def _opened(request, folder):
    name = request.param
    url = request.getfixturevalue(f"{name}_url") if name in SERVERS else f"{name}:///{folder}/t.db"
    return closing(UserDatabase(url))


@pytest.fixture(params=["sqlite", "duckdb", *SERVERS])
def by_url(request, tmp_path):
    """A database that has a URL."""
    with _opened(request, tmp_path) as database:
        yield database


@pytest.fixture(params=["sqlite", "duckdb", *SERVERS, "spark"])
def database(request, tmp_path):
    if request.param == "spark":
        yield SparkTable(request.getfixturevalue("spark"))
    else:
        with _opened(request, tmp_path) as opened:
            yield opened
