"""Files outside a stack's folder that its code reads."""

ZIPPED = """
data "archive_file" "code" {
  type        = "zip"
  source_dir  = "${path.module}/../src"
  output_path = "${path.module}/code.zip"
}
resource "terraform_data" "function" {
  input = data.archive_file.code.output_sha
}
"""


def test_they_count_for_the_commits_the_authors_and_the_gate(portal, repo, slug):
    repo.commit({"live/main.tf": ZIPPED, "src/index.py": "one = 1\n"})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo, path="live")))
    repo.commit({"README.md": "Elsewhere\n"})
    portal.apply(run)

    for name in ("approver1", "approver2"):
        author = f"{name} <{getattr(portal.cast, name).email}>"
        repo.commit({"src/index.py": f"{name} = 2\n"}, message=f"By {name}", author=author)
    run = portal.approve(portal.plan(slug))
    page = portal.page(f"/runs/{run['id']}/")
    assert "By approver1" in page
    assert "must have written none of the commits" in page
    assert portal.run(run)["status"] == "needs_approval"

    portal.admin.ok("POST", f"/runs/{run['id']}/approvals", digest=run["digest"])
    repo.commit({"src/index.py": "three = 3\n"})
    assert "files changed in src" in portal.apply(run, expect="stale")["error"]
