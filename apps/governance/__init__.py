"""Figures about how changes go.

`report.report_of(stacks, period)` and `report.stack_report(stack, period)` give a `results.Report`.
`report.runs_behind(figure, stacks, period)` and `report.incidents_behind(figure, stacks, period)`
give the queryset that `figure.behind` names.
"""
