"""Noting that the host should be told something."""

from django.utils import timezone

from apps.githosts.models import PullRequest, Report


def report_due(pull_request: PullRequest) -> None:
    Report.objects.update_or_create(pull_request=pull_request, defaults={"due_at": timezone.now()})
    commit_reports_due(pull_request.connection_id, pull_request.head_commit)


def commit_reports_due(connection_id: int, commit: str) -> None:
    """Requests with the same head share its status, so news of one is news for all."""
    sharing = PullRequest.objects.filter(connection=connection_id, head_commit=commit, is_open=True)
    Report.objects.filter(pull_request__in=sharing).update(due_at=timezone.now())
