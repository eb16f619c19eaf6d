"""A portal that release 0.1.0 left behind, started with today's code.

The archive has that portal's data folder, a backup, an audit checkpoint, its repository, and what
its API answered. That release made them all, so never make them again. Its stack `shop` has two
applies, a state operation, checks and an approved plan; `jobs` has a killed apply and its repair.
"""

import json
import tarfile
from pathlib import Path

import pytest
from django.utils import timezone

from apps.audit import signing
from apps.runs.models import Run
from apps.stacks.models import MaskingRecord, Stack
from apps.states.versions import versions_of
from iacportal import keyfile, signed
from iacportal.receipt import KIND
from iacportal.tools import find_program
from tests.support.portal import Api, Portal, eventually

RELEASED = Path(__file__).parents[1] / "apps" / "backups"


@pytest.fixture
def portal(tmp_path, settings, django_db_blocker):
    keys = keyfile.load(RELEASED / "made-up-keys.json")
    settings.SECRET_KEY, settings.ENCRYPTION_KEYS = keys.secret_key, keys.encryption_keys
    with tarfile.open(RELEASED / "0.1.0-portal.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    # A plan rests on its repository's address, which was /mnt/repo.
    wrapper = [find_program("bwrap"), "--unshare-user", "--dev-bind", "/", "/"]
    wrapper += ["--bind", tmp_path, "/mnt"]
    portal = Portal(tmp_path, wrapper=wrapper, IACPORTAL_LOCAL_REPOSITORIES="/mnt")
    portal.expected = json.loads((tmp_path / "expected.json").read_text())
    for name, token in portal.expected["tokens"].items():
        setattr(portal, name, Api(portal.url, token))
    with django_db_blocker.unblock(), portal.connected():
        yield portal
    portal.stop()


def assert_holds(now, then, where):
    """A reply may have gained fields. A diagnosis is not stored, so it gives today's advice."""
    if isinstance(then, dict):
        for name in then.keys() - {"diagnosis"}:
            assert_holds(now[name], then[name], f"{where}.{name}")
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_holds(one, other, where)
    else:
        assert now == then, where


def assert_is_whole(portal, *, but=None):
    for path, then in portal.expected["replies"].items():
        if not (but and path.startswith(but)):
            assert_holds(now := portal.viewer.ok("GET", path), then, path)
        if path.endswith("/receipt"):
            assert signed.verify(json.dumps(now), kind=KIND, key=signing.public_key())
    versions = versions_of(Stack.objects.get(slug="shop"))
    assert [version.read().decode() for version in versions] == portal.expected["states"]
    portal.command("audit", "verify", "--checkpoint", "/mnt/checkpoint.json")


def test_all_that_it_stored_opens_and_its_approved_plan_applies(portal):
    approved = portal.expected["approved"]
    portal.command("migrate")
    # Or else the plan's age would decide.
    Run.objects.filter(pk=approved["id"]).update(ready_at=timezone.now())
    behind = MaskingRecord.objects.filter(is_behind=True)
    assert behind.exists()
    portal.start()
    eventually(lambda: not behind.exists() or "Traceback" in portal.log.read_text(), "the masking")
    assert "Traceback" not in portal.log.read_text()
    assert_is_whole(portal)
    assert "plain-small" not in portal.admin.call("GET", "/audit").text

    assert portal.apply(approved)["verification"] == "verified"
    assert (portal.cloud / "shop").read_text() == "made-up-canary-2\n"
    portal.plan("shop", expect="no_changes")


def test_its_backup_restores(portal):
    (portal.data_dir / "portal.sqlite3").unlink()
    portal.command("restore", "/mnt/portal.backup")
    portal.start()
    assert_is_whole(portal, but=f"/runs/{portal.expected['approved']['id']}")
    assert portal.run(portal.expected["approved"])["status"] == "stale"
