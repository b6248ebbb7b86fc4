import pytest
from _rdmalab.deploy.wheels import REQUIREMENTS
from sites.pythons import pip


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """A value for rdmalab_wheels that suits this Python."""
    folder = tmp_path_factory.mktemp("wheels")
    pip("download", "--quiet", "--dest", folder, *REQUIREMENTS)
    return str(folder)
