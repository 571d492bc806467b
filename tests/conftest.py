import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import Repo

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the user's git settings, keys or CI, and `evalpin` is the one beside this Python."""
    config = tmp_path_factory.mktemp("home") / "gitconfig"
    config.write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GIT_", "GITHUB_", "GITLAB_", "OPENAI_", "ANTHROPIC_")) or name in (
                "CI",
                "COLUMNS",
                "FORCE_COLOR",
            ):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
        # Without bytecode every process would compile evalpin anew.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture
def repo(tmp_path):
    """An empty git repository."""
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def project(repo):
    """A small project, locked and committed: see `Repo.scaffold`."""
    return repo.scaffold()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("EVALPIN_REAL_DATA"):
        pytest.skip("EVALPIN_REAL_DATA does not name the folder of public data sets")
    return Path(os.environ["EVALPIN_REAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The repository that `evalpin demo` leaves, and its JSON. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("demo")
    return Repo(folder / "example"), Repo(folder).json("demo", "example")
