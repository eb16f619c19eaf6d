"""One module's change on its way from one stack to the next, with a real engine."""

import pytest

from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo

pytestmark = pytest.mark.slow

CALL = 'module "app" { source = "../../modules/app" }\n'
MODULE = 'resource "terraform_data" "app" { input = "one" }\n'


def test_a_change_needs_review_until_the_first_stack_has_verified_it(tmp_path, django_db_blocker):
    repo = Repo(tmp_path / "repo")
    repo.commit({"live/a/main.tf": CALL, "live/b/main.tf": CALL, "modules/app/main.tf": MODULE})
    with PortalInProcess.migrated(tmp_path).running(django_db_blocker) as portal:
        portal.add_stack("trial", repo, path="live/a")
        portal.add_stack("shop", repo, path="live/b", promoted_from="trial")

        def standing(run):
            found = portal.viewer.ok("GET", f"/runs/{run['id']}/promotion")
            said = [each for each in portal.run(run)["findings"] if each["rule"] == "not-promoted"]
            assert all("modules/app/main.tf" in each["message"] for each in said)
            assert all("trial" not in each["message"] for each in said)
            return found["status"], found["verified_in"], [each["level"] for each in said]

        early = portal.approve(portal.plan("shop"))
        assert standing(early) == ("ahead", None, ["review"])

        repo.commit({"live/a/more.tf": "# Only its own.\n"})
        shipped = portal.ship("trial")
        assert standing(early) == ("caught_up", shipped["id"], ["review"])
        assert portal.run(early)["status"] == "approved"

        repo.commit({"modules/app/main.tf": f"# A comment.\n{MODULE}"})
        idle = portal.plan("trial", "no_changes")
        assert standing(portal.plan("shop")) == ("promoted", idle["id"], [])
