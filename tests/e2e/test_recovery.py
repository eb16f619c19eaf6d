"""A portal changes its key while it runs, is backed up in mid-apply, and comes back elsewhere."""

import json
import subprocess

import pytest

from iacportal import keyfile
from tests.support import hcl
from tests.support.portal import Api, Portal, eventually
from tests.support.repos import Repo
from tests.support.s3 import S3_STORAGE, empty_bucket

KEEPS_A_SECRET = """
variable "password" { sensitive = true }
resource "terraform_data" "one" { input = var.password }
"""


@pytest.fixture
def in_s3():
    """The settings of a bundle storage in moto."""
    with empty_bucket() as options:
        yield {
            "AWS_EC2_METADATA_DISABLED": "true",
            "IACPORTAL_BUNDLE_STORAGE": S3_STORAGE,
            "IACPORTAL_BUNDLE_STORAGE_OPTIONS": json.dumps(options),
        }


def test_a_portal_rotates_its_key_and_is_restored_on_postgres_and_s3(
    own_portal, postgres, in_s3, repo, tmp_path, request
):
    old, backup, copy = own_portal(), tmp_path / "portal.backup", tmp_path / "old-keys.json"
    repo.commit({"main.tf": KEEPS_A_SECRET})
    old.set_variable(old.add_stack("web", repo), "password", "a secret", secret=True)
    first = old.approve(old.plan("web"))
    old.command("rotate-keys", "--new-key")
    old.command("rotate-keys", "--drop-old", copy)
    keys = keyfile.load(old.data_dir / "keys.json")
    [new_key, old_key] = keyfile.load(copy).encryption_keys
    assert keys.encryption_keys == [new_key]
    old.apply(first)
    receipt = old.viewer.ok("GET", f"/runs/{first['id']}/receipt")

    twice = old.approve(old.plan("web", replace=["terraform_data.one"]))
    slow = Repo(tmp_path / "slow")
    slow.commit({"main.tf": hcl.paused("slow")})
    in_flight = old.start_apply(old.approve(old.plan(old.add_stack("slow", slow))))
    eventually((old.cloud / "slow.started").exists, "the apply")
    (tmp_path / "checkpoint").write_bytes(old.command("audit", "checkpoint"))
    assert b"The keys are NOT in this file" in old.command("backup", backup)
    (old.cloud / "slow.go").touch()
    old.expect(in_flight, "applied")
    old.stop()

    (tmp_path / "elsewhere").mkdir()
    new = Portal(tmp_path / "elsewhere", database_url=postgres.create_database(), **in_s3)
    new.env |= {"IACPORTAL_SECRET_KEY": keys.secret_key, "IACPORTAL_ENCRYPTION_KEYS": old_key}
    refusal = new.spawn("restore", backup, output=subprocess.PIPE).communicate()[1]
    assert b"needs the encryption key" in refusal
    new.env["IACPORTAL_ENCRYPTION_KEYS"] = new_key
    said = new.command("restore", backup).decode()
    assert f"Run {twice['id']} of web (approved) may have been applied" in said
    assert f"Run {in_flight['id']} of slow was applying" in said
    request.addfinalizer(new.start().stop)
    for name in ("requester", "approver1", "approver2", "viewer"):
        token = getattr(old, name).headers["Authorization"].removeprefix("Bearer ")
        setattr(new, name, Api(new.url, token))

    again = new.requester.call("POST", f"/runs/{twice['id']}/apply", digest=twice["digest"])
    assert (again.status_code, "restored from a backup" in again.text) == (409, True)
    new.plan("web", "no_changes")
    new.expect(in_flight, "interrupted")
    later = new.approve(new.plan("slow"))
    blocked = new.requester.call("POST", f"/runs/{later['id']}/apply", digest=later["digest"])
    assert (blocked.status_code, f"run {in_flight['id']}" in blocked.text.lower()) == (409, True)
    assert new.viewer.ok("GET", f"/runs/{first['id']}/receipt") == receipt
    new.command("audit", "verify", "--checkpoint", tmp_path / "checkpoint")
    # The bundle of the plan that the restore made stale goes.
    eventually(lambda: b"bundles:" not in new.command("prune", "--dry-run"), "the scheduler")
    from_s3 = new.command("backup", tmp_path / "second.backup")
    assert b"Bundles: 3." in from_s3
