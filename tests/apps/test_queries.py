from apps.core.queries import built_once
from apps.stacks.models import Stack


def test_the_sql_is_remembered_and_the_rows_are_not(stack):
    builds = []

    @built_once
    def named(slugs):
        builds.append(slugs)
        return Stack.objects.filter(slug__in=slugs).values_list("var_files", "created_at")

    assert named(("web",)) == [([], stack.created_at)]
    Stack.objects.update(var_files=["prod.tfvars"])
    assert named(("web",)) == [(["prod.tfvars"], stack.created_at)]
    assert (named(("other",)), named(())) == ([], [])
    assert builds == [("web",), ("other",), ()]
