import pytest
from hypothesis import HealthCheck, settings
from support.playbooks import User, copy_of_the_clone

from lab.lab import borrowed_lab

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    return copy_of_the_clone(tmp_path_factory.mktemp("source") / "clone")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def lab():
    """A lab for one module of tests/soak or tests/sites. The tests in tests/lab share one."""
    with borrowed_lab() as running:
        yield running


@pytest.fixture
def user(tmp_path, clone, cache):
    user = User(tmp_path, clone, cache)
    yield user
    user.clean_up()
