import pytest

from tests.support.landing import Project


@pytest.fixture
def project(agent, tmp_path):
    return Project(agent, tmp_path)
