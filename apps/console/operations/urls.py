from django.urls import URLPattern, include, path

from apps.console.operations import forms, views


def _asking(address: str, form_class: type[forms.OperationForm]) -> URLPattern:
    return path(address, views.ask, {"form_class": form_class}, name=form_class.route)


operation_pages = [
    _asking("import/", forms.ImportForm),
    _asking("move/", forms.MoveForm),
    _asking("remove/", forms.RemoveForm),
    _asking("untaint/", forms.UntaintForm),
    _asking("replace-provider/", forms.ReplaceProviderForm),
    _asking("push-rescued/", forms.PushRescuedForm),
    _asking("adopt-remote/", forms.AdoptRemoteForm),
    _asking("force-unlock/", forms.ForceUnlockForm),
    path("adopt-file/", views.adopt_file, name=forms.AdoptFileForm.route),
    path("restore/<int:version_id>/", views.restore, name=forms.RestoreForm.route),
]

urlpatterns = [path("stacks/<slug:slug>/state/", include(operation_pages))]
