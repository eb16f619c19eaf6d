"""Pushes that change only documentation."""

import pytest

from apps.core.errors import Invalid
from apps.stacks.services.documentation import documentation_cleaned
from tests.support.git_events import resource


def test_a_document_plans_a_stack_only_if_its_code_may_read_it(team):
    documents = ("live/db/README.md", "modules/naming/README.md", "live/web/docs/use.md")
    assert team.planned_by(dict.fromkeys(documents, "New\n")) == set()
    assert team.planned_by({"live/db/main.tf": resource('file("README.md")')}) == {"db"}
    assert team.planned_by(dict.fromkeys(documents, "Reworded\n")) == {"db"}
    assert team.planned_by({"live/web/site.tf": resource('"./docs"')}) == {"web"}
    assert team.planned_by(dict.fromkeys(documents, None)) == {"db", "web"}


def test_a_stacks_patterns_are_its_own_and_hide_no_configuration(team):
    team.stacks["web"].documentation_paths = documentation_cleaned(["*.png", "./docs/"])
    team.stacks["web"].save()
    assert team.planned_by({"modules/naming/map.png": "1"}) == {"api"}
    assert team.planned_by({"live/web/docs/use.txt": "1"}) == set()
    assert team.planned_by({"live/web/docs/main.tf": "\n"}) == {"web"}


@pytest.mark.parametrize("pattern", ["*", "**/*", ".", "../docs", "/docs", "docs\\a", "!a.md"])
def test_a_pattern_that_cannot_mean_documentation_is_refused(pattern):
    with pytest.raises(Invalid) as refusal:
        documentation_cleaned([pattern])
    assert refusal.value.field == "documentation_paths"
