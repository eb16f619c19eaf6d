from tests.console.roles import ADMINS, PORTAL_ADMINS

PAGES = {}

CALLS = {
    "POST /stacks/{slug}/variables-preview": ADMINS,
    "POST /variable-sets/{variable_set_id}/variables-preview": PORTAL_ADMINS,
}
