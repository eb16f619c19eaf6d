"""A browser's session ends at once."""

from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from tests.support.runs import as_user


def expire(sessions):
    sessions.update(expire_date=timezone.now() - timedelta(seconds=1))


def delete(sessions):
    sessions.delete()


@pytest.mark.parametrize("end", [expire, delete])
def test_an_ended_session_signs_nobody_in(cast, end):
    client = as_user(cast.viewer)
    assert client.get("/stacks/").status_code == 200
    end(Session.objects.all())
    assert client.get("/stacks/").status_code == 302
