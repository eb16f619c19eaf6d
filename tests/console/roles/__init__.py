"""Who may use which route, one module for each part of the portal.

A module has `PAGES` and `CALLS`. It may have `PUBLIC`, for routes that check something else than a
role and have tests of their own, and `arguments(cast, stack, run)`, for values in its routes.
"""

PORTAL_ADMINS = {"portal admin"}
ADMINS = PORTAL_ADMINS | {"admin"}
OPERATORS = ADMINS | {"operator"}
APPROVERS = ADMINS | {"approver"}
VIEWERS = OPERATORS | APPROVERS | {"viewer"}
SIGNED_IN = VIEWERS | {"outsider", "admin elsewhere"}
UPLOADER = {"outsider"}


def rows(names, **who_by_method):
    return dict.fromkeys(names.split(), who_by_method)
