from django.urls import URLPattern, include, path, re_path

from apps.console.doctor import views as doctor
from apps.console.home import views as home
from apps.console.policy import freezes
from apps.console.review import uploads
from apps.console.review import views as review
from apps.console.runs import views as run
from apps.console.stacks import stack_list
from apps.console.stacks import views as stacks


def review_parts(owner: str) -> list[URLPattern]:
    change = "changes/<slug:section>/<int:position>/"
    return [
        path(change, review.change, name=f"{owner}-change"),
        path(f"{change}members/", review.members, name=f"{owner}-members"),
        path("findings/", review.more_findings, name=f"{owner}-findings"),
    ]


stack_pages = [
    path("runs/", stacks.runs, name="stack-runs"),
    path("resources/", stacks.resources, name="stack-resources"),
    path("health/", doctor.health, name="stack-health"),
    path("examine/", doctor.examine, name="stack-examine"),
    path("plan/", stacks.plan, name="stack-plan"),
    path("repair/", stacks.repair, name="stack-repair"),
]

run_pages = [
    path("", run.page, name="run"),
    path("live/", run.live, name="run-live"),
    path("log/", run.log, name="run-log"),
    *review_parts("run"),
    path("approve/", run.approve, name="run-approve"),
    path("reject/", run.reject, name="run-reject"),
    path("withdraw/", run.withdraw, name="run-withdraw"),
    path("apply/", run.apply, name="run-apply"),
    path("cancel/", run.cancel, name="run-cancel"),
    path("discard/", run.discard, name="run-discard"),
    path("kill/", run.kill, name="run-kill"),
    path("emergency-review/", run.review_emergency, name="run-emergency-review"),
]

freeze_pages = [
    path("", freezes.index, name="freezes"),
    path("once/", freezes.once, name="freeze-once"),
    path("recurring/", freezes.recurring, name="freeze-recurring"),
    path("<int:freeze_id>/lift/", freezes.lift, name="freeze-lift"),
]

upload_pages = [
    path("", uploads.page, name="upload"),
    *review_parts("upload"),
    path("delete/", uploads.delete, name="upload-delete"),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("approvals/", home.approvals, name="approvals"),
    path("stacks/", stack_list.stacks, name="stacks"),
    re_path(r"^stacks/(?!new/)(?P<slug>[-\w]+)/$", stacks.overview, name="stack"),
    path("stacks/<slug:slug>/", include(stack_pages)),
    path("runs/<int:run_id>/", include(run_pages)),
    path("freezes/", include(freeze_pages)),
    path("uploads/", uploads.index, name="uploads"),
    path("uploads/<int:upload_id>/", include(upload_pages)),
    path("", include("apps.console.drift.urls")),
    path("", include("apps.console.verification.urls")),
    path("", include("apps.console.state.urls")),
    path("", include("apps.console.operations.urls")),
    path("", include("apps.console.governance.urls")),
    path("", include("apps.console.fleet.urls")),
    path("", include("apps.console.audit.urls")),
    path("", include("apps.console.receipts.urls")),
    path("", include("apps.console.signon.urls")),
    path("", include("apps.console.githosts.urls")),
    path("", include("apps.console.notifications.urls")),
    path("", include("apps.console.identity.urls")),
    path("", include("apps.console.dependencies.urls")),
    path("", include("apps.console.batches.urls")),
]
