"""The watch that `page_rules` keeps on every console test does notice what it should."""

import pytest
from django import template
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.urls import path

from apps.stacks.models import Environment

register = template.Library()


@register.filter
@register.simple_tag
def environments(_):
    return Environment.objects.count()


@login_not_required
def rename(request):
    Environment.objects.update(slug="other")
    return HttpResponse()


urlpatterns = [path("rename/", rename)]


@pytest.mark.parametrize("source", ["{{ 1|environments }}", "{% environments 1 %}"])
def test_a_tag_or_filter_may_not_query(db, page_rules, source):
    engine = template.Engine(builtins=[__name__])
    context = template.Context({"fetched": Environment.objects.all()})
    engine.from_string("{{ fetched|length }}").render(context)
    assert not page_rules

    engine.from_string(source).render(context)
    assert "environments makes a query" in page_rules.pop()


@pytest.mark.urls(__name__)
def test_a_get_may_not_write(db, page_rules, client):
    client.post("/rename/")
    assert not page_rules

    client.get("/rename/")
    assert page_rules.pop().startswith("GET /rename/ writes: UPDATE")
