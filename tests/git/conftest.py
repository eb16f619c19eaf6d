import pytest

from iacportal.git import GitConfig, Remote
from tests.support.repos import Repo


@pytest.fixture
def repos(tmp_path):
    return tmp_path / "repos"


@pytest.fixture
def repo(repos):
    return Repo(repos / "infra")


@pytest.fixture
def config(tmp_path, repos):
    return GitConfig(cache_dir=tmp_path / "cache", local_roots=(repos,))


@pytest.fixture
def remote(repo, config):
    return Remote(repo.url, config=config)


@pytest.fixture
def dest(tmp_path):
    return tmp_path / "checkout"
