"""`pytest --evalpin`. Every pytest session loads this module, so it imports nothing more unless asked."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("evalpin")
    group.addoption("--evalpin", action="store_true", help="Record the tests that are cases as a pinned run.")
    group.addoption("--evalpin-name", metavar="NAME", help="A name to find that run by.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "evalpin(case_id): the case of the evalpin suite that this test runs")
    if config.getoption("evalpin"):
        from evalpin.adopt.pytest_recorder import Recorder

        config.pluginmanager.register(Recorder(config), "evalpin-recorder")
