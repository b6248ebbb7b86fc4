import pytest
from _rdmalab.deploy.wheels import REQUIREMENTS
from sites.pythons import pip
from support.playbooks import User, copy_of_the_clone


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    return copy_of_the_clone(tmp_path_factory.mktemp("source") / "clone")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """A value for rdmalab_wheels that suits this Python."""
    folder = tmp_path_factory.mktemp("wheels")
    pip("download", "--quiet", "--dest", folder, *REQUIREMENTS)
    return str(folder)


@pytest.fixture
def user(tmp_path, clone, cache):
    user = User(tmp_path, clone, cache)
    yield user
    user.clean_up()
