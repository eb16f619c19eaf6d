from django.urls import include, path

from apps.console.discussion import views

run_pages = [
    path("comments/", views.comments, name="run-comments"),
    path("comments/live/", views.live, name="run-comments-live"),
    path("comments/<int:comment_id>/remove/", views.remove, name="run-comment-remove"),
    path("review-requests/", views.ask, name="run-review-requests"),
]

urlpatterns = [path("runs/<int:run_id>/", include(run_pages))]
