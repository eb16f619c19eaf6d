from django.urls import path

from apps.console.rollouts import choosing, views

urlpatterns = [
    path("batches/", choosing.index, name="batches"),
    path("batches/new/", choosing.new, name="batch-new"),
    path("batches/<int:batch_id>/", views.page, name="batch-page"),
    path("batches/<int:batch_id>/progress/", views.progress, name="batch-progress"),
    path("batches/<int:batch_id>/apply/", views.apply, name="batch-apply"),
    path("batches/<int:batch_id>/stop/", views.stop, name="batch-stop"),
    path("batches/<int:batch_id>/plan/", views.plan_again, name="batch-plan-again"),
    path("runs/<int:run_id>/batch/apply/", views.apply_commit, name="batch-commit-apply"),
]
