from django.urls import include, path

from apps.console.runs import views

run_pages = [
    path("", views.page, name="run"),
    path("live/", views.live, name="run-live"),
    path("log/", views.log, name="run-log"),
    path("approve/", views.approve, name="run-approve"),
    path("reject/", views.reject, name="run-reject"),
    path("withdraw/", views.withdraw, name="run-withdraw"),
    path("apply/", views.apply, name="run-apply"),
    path("order/", views.order, name="run-order"),
    path("order/cancel/", views.cancel_order, name="run-cancel-order"),
    path("cancel/", views.cancel, name="run-cancel"),
    path("discard/", views.discard, name="run-discard"),
    path("kill/", views.kill, name="run-kill"),
    path("emergency-review/", views.review_emergency, name="run-emergency-review"),
]

urlpatterns = [path("runs/<int:run_id>/", include(run_pages))]
