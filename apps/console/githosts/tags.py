from django import template

from apps.githosts.models import Connection

register = template.Library()


@register.simple_tag
def any_repository_is_connected() -> bool:
    return Connection.objects.exists()
