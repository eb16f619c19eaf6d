"""Public plans, from the folder that IACPORTAL_TEST_CORPUS names."""

import html
import json
import os
from pathlib import Path

from apps.plans.models import Upload
from tests.support.runs import as_user

CORPUS = Path(os.environ["IACPORTAL_TEST_CORPUS"])


def test_every_public_plan_renders_and_shows_no_secret(cast):
    client = as_user(cast.viewer)
    for name, expected in json.loads((CORPUS / "expected.json").read_bytes())["plans"].items():
        with (CORPUS / "plans" / name).open("rb") as file:
            page = client.post("/uploads/", {"plan": file}, follow=True)
        assert page.status_code == 200, name
        assert len(page.content) < 300_000, name
        stored = Upload.objects.first().changes.values_list("search_text", flat=True)
        for secret in expected["secrets"]:
            for spelling in (secret, json.dumps(secret)[1:-1]):
                assert spelling not in html.unescape(page.text), name
                assert spelling not in "\n".join(stored), name
