from tests.console.roles import ADMINS, SIGNED_IN, VIEWERS, rows

PAGES = rows("dependencies", GET=SIGNED_IN) | rows("stack-hidden-dependency-remove", POST=ADMINS)

CALLS = {
    "GET /dependencies": SIGNED_IN,
    "GET /stacks/{slug}/dependencies": VIEWERS,
    "DELETE /stacks/{slug}/dependencies/{upstream}": ADMINS,
    "GET /ansible/inventory": SIGNED_IN,
}


def arguments(cast, stack, run):
    return {"upstream_id": stack.upstreams.get(slug="upstream").pk}
