"""Who may use which route, one module for each part of the portal.

A module has `PAGES` and `CALLS`. It may also have:
- `PUBLIC`: routes that check something else than a role, and have tests of their own
- `arguments(cast, stack, run)`: values for its routes' arguments
- `HIDDEN_WITH_STACK`: those arguments whose object is not found by people without its stack
- `BODY`: fields that its pages and calls need; each call is sent those that it takes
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
