"""A job stores its bundle early, and only a committed outcome may keep it."""

import pytest
from django.core.files.storage import storages
from django.utils import timezone

from apps.pipelines.errors import JobCanceled, JobFailed
from apps.pipelines.jobs import plan
from apps.pipelines.portal import Planned
from apps.pipelines.worker import execution
from apps.pipelines.worker.database import DatabasePortal
from apps.pipelines.worker.endings import conclude
from apps.pipelines.worker.reporter import Reporter
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.review.plan_review import Review, Summary
from tests.support.runs import planning


def is_stored(portal):
    return storages["bundles"].exists(portal.bundle.name)


def test_a_cancel_just_before_the_commit_deletes_the_bundle(cast, stack, tmp_path):
    job = planning(cast, stack)
    portal = DatabasePortal(job, Reporter(job))
    (workdir := tmp_path / "workdir").mkdir()
    portal.store_bundle(workdir, tmp_path)
    assert is_stored(portal)
    job.set(cancel_requested_at=timezone.now())
    with pytest.raises(JobCanceled):
        conclude(portal, Planned(Review(Summary(), [], [], [], []), [], []))
    assert not is_stored(portal)


def test_a_job_that_fails_after_storing_its_bundle_leaves_none(cast, stack, monkeypatch):
    portals = []

    def store_and_fail(job, _):
        job.portal.store_bundle(job.folder.workdir.path, job.folder.scratch)
        assert is_stored(job.portal)
        portals.append(job.portal)
        raise JobFailed("It broke.")

    monkeypatch.setattr(plan, "plan", store_and_fail)
    job = planning(cast, stack)
    with pytest.raises(JobFailed, match="It broke"):
        execution._work(job, Reporter(job), Scrubber())
    assert not is_stored(portals[0])
