"""A monorepo, and deliveries as git hosts send them."""

import hmac
import json

from apps.githosts.models import Connection

SECRET = "made-up-webhook-secret"


def calling(*sources):
    return "".join(f'module "m{n}" {{\n  source = "{each}"\n}}\n' for n, each in enumerate(sources))


def resource(value):
    return f'resource "terraform_data" "one" {{\n  input = {value}\n}}\n'


MONOREPO = {
    "README.md": "Our infrastructure\n",
    "live/web/main.tf": calling("../../modules/service"),
    "live/api/main.tf": calling("../../modules/service", "../../modules/banner"),
    "live/db/main.tf": resource('"db"'),
    "modules/service/main.tf": calling("../naming"),
    "modules/naming/main.tf": resource('"name"'),
    "modules/banner/main.tf": resource('templatefile("${path.module}/../../texts/motd.tpl", {})'),
    "modules/unused/main.tf": resource('"unused"'),
    "texts/motd.tpl": "Hello\n",
    "texts/other.tpl": "Unused\n",
}


def connect(repository, host, **more):
    values = {"api_url": host.api_url, "project": host.project, "api_token": host.token}
    return Connection.objects.create(
        repository=repository, kind=host.kind, webhook_secret=SECRET, **values | more
    )


def signed(kind, event, body, secret=SECRET):
    """The headers for a body."""
    if kind == "gitlab":
        names = {"push": "Push Hook", "pull_request": "Merge Request Hook"}
        names["issue_comment"] = "Note Hook"
        return {"X-Gitlab-Event": names.get(event, event), "X-Gitlab-Token": secret}
    signature = hmac.digest(secret.encode(), body, "sha256").hex()
    if kind in ("gitea", "forgejo"):
        return {f"X-{kind.title()}-Event": event, f"X-{kind.title()}-Signature": signature}
    return {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}


def push_body(kind, before, after, *, login="octo", account_id=42, project="acme/infra"):
    body = {"ref": "refs/heads/main", "before": before, "after": after}
    if kind == "gitlab":
        body |= {"project": {"path_with_namespace": project}}
        body |= {"user_id": account_id, "user_username": login}
    else:
        body |= {"repository": {"full_name": project}, "sender": {"id": account_id, "login": login}}
    return json.dumps(body).encode()


def comment_body(kind, comment_id, text, *, account_id=42, project="acme/infra", unless=""):
    """A person's new comment on the open request 7, `unless` one thing about it differs."""
    if kind == "gitlab":
        note = {"id": comment_id, "author_id": account_id, "note": text, "system": False}
        note["action"] = "update" if unless == "edited" else "create"
        login = "project_10_bot_4ffca233" if unless == "bot" else "octo"
        body = {"project": {"path_with_namespace": project}, "object_attributes": note}
        body["user"] = {"id": account_id, "username": login}
        subject = {"iid": 7, "state": "merged" if unless == "closed" else "opened"}
        body["issue" if unless == "issue" else "merge_request"] = subject
    else:
        user = {"id": account_id, "login": "octo", "type": "Bot" if unless == "bot" else "User"}
        issue = {"number": 7, "state": "closed" if unless == "closed" else "open"}
        if unless != "issue":
            issue["pull_request"] = {"merged_at": None}
        body = {"action": "edited" if unless == "edited" else "created", "issue": issue}
        body["repository"] = {"full_name": project}
        body["comment"] = {"id": comment_id, "user": user, "body": text}
    return json.dumps(body).encode()


def propose(repo, host, number, files, *, start="main", **more):
    """Open a pull request, or give it a new commit, which is on none of the branches."""
    repo.git("checkout", "--quiet", "--detach", start)
    commit = repo.commit(files)
    folder = "pull" if host.kind == "github" else "merge-requests"
    repo.git("update-ref", f"refs/{folder}/{number}/head", commit)
    repo.git("checkout", "--quiet", "main")
    host.open_request(number, commit, **more)
    return commit
