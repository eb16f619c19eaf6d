from django import template

from apps.console.review.lines import diff_lines

register = template.Library()
register.filter(diff_lines)


@register.filter
def authors(commits: list[dict[str, str]]) -> list[str]:
    return list(dict.fromkeys(commit["author_name"] for commit in commits))
