from tests.support.hcl import shell_resource


def test_a_partial_apply_opens_with_what_was_and_was_not_done(portal, repo, slug):
    resources = [
        shell_resource("first", "true"),
        shell_resource("second", "exit 3", after="first"),
        shell_resource("third", "true", after="second"),
    ]
    repo.commit({"main.tf": "\n".join(resources)})
    planned = portal.plan(portal.add_stack(slug, repo))
    assert planned["diagnosis"] is None

    run = portal.apply(portal.approve(planned), expect="failed")

    diagnosis = run["diagnosis"]
    assert diagnosis["cause"] == "provisioner_failed"
    assert diagnosis["progress"] == {
        "done": ["terraform_data.first"],
        "failed": ["terraform_data.second"],
        "cut_short": [],
        "not_started": ["terraform_data.third"],
    }
    page = portal.page(f"/runs/{run['id']}/")
    assert page.index(diagnosis["title"]) < page.index("Not started (1)")
    assert page.index("Not started (1)") < page.index("What the engine said")
