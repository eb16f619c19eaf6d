from tests.console.roles import SIGNED_IN, VIEWERS, rows

PAGES = {
    **rows("fleet-versions fleet-versions-csv fleet-resources fleet-resources-csv", GET=SIGNED_IN),
    **rows("readiness readiness-csv readiness-items-csv", GET=SIGNED_IN),
    **rows("stack-readiness stack-readiness-csv", GET=VIEWERS),
}

CALLS = {
    "GET /fleet/versions": SIGNED_IN,
    "GET /fleet/resources": SIGNED_IN,
    "GET /fleet/readiness": SIGNED_IN,
    "GET /stacks/{slug}/readiness": VIEWERS,
}
