"""A `service` on SQLite, or with `on_both_databases` also on PostgreSQL."""

import pytest

from support.openapi import checked_service
from support.postgres import running_postgres


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


on_both_databases = pytest.mark.parametrize("service", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def service(request):
    flags = []
    if getattr(request, "param", None) == "postgres":
        flags = ["--database", request.getfixturevalue("postgres").new_database()]
    with checked_service("home", *flags) as service:
        yield service
