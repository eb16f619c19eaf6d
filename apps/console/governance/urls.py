from django.urls import path

from apps.console.governance import downloads, views

urlpatterns = [
    path("governance/", views.of_fleet, name="governance"),
    path("governance/figures/<slug:figure_id>/", views.figure_page, name="figure"),
    path("governance/figures/<slug:figure_id>/trend.csv", downloads.trend, name="figure-trend-csv"),
    path(
        "governance/figures/<slug:figure_id>/behind.csv", downloads.behind, name="figure-behind-csv"
    ),
    path("governance/tables/<slug:report_table>/", views.table_page, name="report-table"),
    path("governance/tables/<slug:report_table>.csv", downloads.table, name="report-table-csv"),
    path("stacks/<slug:slug>/figures/", views.of_stack, name="stack-figures"),
]
