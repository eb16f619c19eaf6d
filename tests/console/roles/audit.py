from tests.console.roles import PORTAL_ADMINS, SIGNED_IN, rows

PAGES = {
    **rows("audit audit-csv signing-key", GET=SIGNED_IN),
    **rows("audit-checkpoint", GET=PORTAL_ADMINS),
}

CALLS = {
    "GET /audit": SIGNED_IN,
    "GET /audit/checkpoint": PORTAL_ADMINS,
    "GET /signing-key": SIGNED_IN,
}
