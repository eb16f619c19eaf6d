from tests.e2e.conftest import each_portal, own_portal, portal, repo, running_portal, slug

__all__ = ["each_portal", "own_portal", "portal", "repo", "running_portal", "slug"]
