"""A real portal and a real Gitea, which delivers its own webhooks."""

import pytest

from apps.runs.models import Run
from tests.support.git_events import resource
from tests.support.gitea import running_gitea
from tests.support.portal import eventually

PROJECT = "/repos/acme/infra"


@pytest.fixture
def gitea(tmp_path):
    with running_gitea(tmp_path / "gitea") as gitea:
        yield gitea


def test_a_private_repository_is_cloned_planned_and_reported_on(gitea, portal, repo, slug):
    url = gitea.repository("infra")
    repo.commit({"main.tf": resource('file("motd.txt")'), "motd.txt": "Hello"})
    gitea.push(repo, "infra", "main")
    accounts = {name: gitea.add_user(name) for name in ("bot", "reader", "engineer")}
    gitea.api("PUT", f"{PROJECT}/collaborators/bot", permission="write")
    for name in ("reader", "engineer"):
        gitea.api("PUT", f"{PROJECT}/collaborators/{name}", permission="read")

    admin = portal.admin
    admin.ok(
        "POST", "/repositories", name=slug, url=url, token=gitea.token_of("bot", "read:repository")
    )
    admin.ok("POST", "/stacks", slug=slug, environment="prod", repository=slug)
    connection = admin.ok(
        "POST",
        "/git-connections",
        repository=slug,
        host_kind="gitea",
        api_url=gitea.api_url,
        project="acme/infra",
        api_token=gitea.token_of("bot", "write:repository", "write:issue", "read:user"),
    )
    path, runs = f"/git-connections/{connection['id']}", Run.objects.filter(stack__slug=slug)

    def status_of(commit):
        statuses = gitea.api("GET", f"{PROJECT}/commits/{commit}/status")["statuses"] or []
        return {each["context"]: (each["status"], each["description"]) for each in statuses}

    def status_becomes(commit, state, words):
        def has_come():
            found, description = status_of(commit).get("iacportal", ("", ""))
            return found == state and words in description

        eventually(has_come, f"the status {state}")

    def propose(value, refspec, **where):
        commit = repo.commit({"main.tf": resource(f'"{value}"')})
        gitea.push(repo, "infra", refspec, **where)
        return commit

    def reply_to(name, number, text):
        comments = f"{PROJECT}/issues/{number}/comments"
        asked = gitea.api("POST", comments, token=gitea.token_of(name, "write:issue"), body=text)

        def replies():
            return [each for each in gitea.api("GET", comments) if each["id"] > asked["id"]]

        return eventually(replies, "a reply")[0]["body"]

    link = admin.ok(
        "POST",
        "/git-accounts",
        host=gitea.url.removeprefix("http://"),
        login="engineer",
        account_id=str(accounts["engineer"]["id"]),
        portal_user="requester",
    )
    try:
        # Gitea's two content types are signed differently. Comments come in both, so twice.
        for content_type, event in {"form": "push", "json": "pull_request"}.items():
            events = [event, "pull_request_comment"]
            hook = {"url": connection["webhook_url"], "secret": connection["webhook_secret"]}
            hook["content_type"] = content_type
            gitea.api(
                "POST", f"{PROJECT}/hooks", type="gitea", active=True, events=events, config=hook
            )
        eventually(lambda: admin.ok("GET", path)["last_checked_at"], "the first poll")

        pointer = gitea.lfs_upload("infra", b"Kept in LFS")
        repo.commit({".gitattributes": "motd.txt filter=lfs -text\n", "motd.txt": pointer})
        gitea.push(repo, "infra", "main")
        plan = portal.expect({"id": eventually(runs.first, "a plan").pk}, "needs_approval")
        assert "Kept in LFS" in runs.get().changes.get().diff_json
        assert admin.ok("GET", f"/runs/{plan['id']}/origin")["push"]["pusher"] == "acme"

        first = propose("proposed", "HEAD:refs/heads/topic")
        gitea.api("POST", f"{PROJECT}/pulls", head="topic", base="main", title="Reword")
        status_becomes(first, "success", "Changes in 1 of 1 stack")
        second = propose("reworded", "HEAD:topic")
        status_becomes(second, "success", "Changes")
        (comment,) = gitea.api("GET", f"{PROJECT}/issues/1/comments")
        assert (comment["user"]["id"], "reworded" in comment["body"]) == (
            accounts["bot"]["id"],
            True,
        )

        assert "`iacportal plan`" in comment["body"]
        assert "Nothing was planned" in reply_to("reader", 1, "iacportal plan")
        assert "Planning 1 stack" in reply_to("engineer", 1, f"IaCportal  plan {slug}\r\nThanks")
        again, _ = runs.filter(ref=second)
        assert again.requester_name == "requester"
        portal.expect({"id": again.pk}, "finished")

        # A reader's two ways to propose code: from a fork, and by pushing to refs/for/.
        token = gitea.token_of("reader", "all")
        gitea.api("POST", f"{PROJECT}/forks", token=token, name="infra")
        forked = propose("forked", "HEAD:refs/heads/idea", owner="reader", token=token)
        gitea.api(
            "POST", f"{PROJECT}/pulls", token=token, head="reader:idea", base="main", title="Idea"
        )
        for commit in (forked, propose("pushed", "HEAD:refs/for/main/other", token=token)):
            status_becomes(commit, "pending", "waiting for an operator")
            assert not runs.filter(ref=commit).exists()
        assert "cannot allow a fork's code" in reply_to("engineer", 2, "iacportal plan")
        assert not runs.filter(ref=forked).exists()
        (request,) = portal.requester.ok("GET", f"/pull-requests?repository={slug}&number=2")
        portal.requester.ok("POST", f"/pull-requests/{request['id']}/allow", head_commit=forked)
        status_becomes(forked, "success", "Changes")
        health = admin.ok("GET", path)
        assert health["error"] == health["report_error"] == ""
    finally:
        admin.call("DELETE", path)
        admin.call("DELETE", f"/git-accounts/{link['id']}")
