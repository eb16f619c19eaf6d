from django.urls import path

from apps.console.receipts import views

urlpatterns = [
    path("governance/receipts/", views.index, name="receipts"),
    path("governance/receipts.csv", views.spreadsheet, name="receipts-csv"),
    path("governance/receipts.zip", views.archive, name="receipts-archive"),
    path("runs/<int:run_id>/receipt/", views.receipt, name="run-receipt"),
    path("runs/<int:run_id>/receipt/<int:receipt_number>/", views.receipt, name="receipt"),
]
