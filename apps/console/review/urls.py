from django.urls import URLPattern, include, path

from apps.console.review import uploads, views


def _parts(owner: str) -> list[URLPattern]:
    change = "changes/<slug:section>/<int:position>/"
    return [
        path(change, views.change, name=f"{owner}-change"),
        path(f"{change}members/", views.members, name=f"{owner}-members"),
        path("findings/", views.more_findings, name=f"{owner}-findings"),
    ]


urlpatterns = [
    path("uploads/", uploads.index, name="uploads"),
    path("uploads/<int:upload_id>/", uploads.page, name="upload"),
    path("uploads/<int:upload_id>/delete/", uploads.delete, name="upload-delete"),
    path("uploads/<int:upload_id>/", include(_parts("upload"))),
    path("runs/<int:run_id>/", include(_parts("run"))),
]
