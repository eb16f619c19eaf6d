from tests.e2e.conftest import repo, running_portal, slug

__all__ = ["repo", "running_portal", "slug"]
