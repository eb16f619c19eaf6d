"""Versions, the search and readiness, from what a real apply and a real doctor store."""

from apps.inventory.models import Resource
from tests.e2e.test_doctor import examine

CODE = """terraform {
  required_version = "~> 1.5"
}

resource "random_id" "suffix" {
  byte_length = 8
}
"""


def test_the_fleet_pages_read_a_real_stack(portal, repo, slug):
    def readiness():
        results = portal.viewer.ok("GET", f"/stacks/{slug}/readiness")["results"]
        return {each["item"]: each["verdict"] for each in results}

    def uses():
        components = portal.viewer.ok("GET", "/fleet/versions?per_page=200")["components"]
        return {
            component["name"]: (version["version"], use["seen_by"], use["pinned"])
            for component in components
            for version in component["versions"]
            for use in version["uses"]
            if use["stack"] == slug
        }

    repo.commit({"main.tf": CODE})
    portal.add_stack(slug, repo)
    portal.ship(slug)
    planned = uses()
    engine, random = planned["OpenTofu"][0], planned["hashicorp/random"][0]
    assert planned["hashicorp/random"] == (random, "plan", None)
    assert readiness()["remote-state"] == "unknown"

    identifier = Resource.objects.get(stack__slug=slug).provider_id
    (hit,) = portal.viewer.ok("GET", f"/fleet/resources?q=%20{identifier}%20")["resources"]
    assert (hit["stack"], hit["address"], hit["match"]) == (slug, "random_id.suffix", "exact")

    examine(portal, slug)
    assert uses() == {
        "OpenTofu": (engine, "doctor", True),
        "hashicorp/random": (random, "doctor", False),
    }
    assert {item: verdict for item, verdict in readiness().items() if verdict != "pass"} == {
        "pinned-providers": "fail",
        "pinned-modules": "not_applicable",
        "short-lived-credentials": "not_applicable",
        "protected-data-stores": "not_applicable",
        "drift-checks": "fail",
        "recovery-drill": "fail",
    }
