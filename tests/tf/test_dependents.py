from iacportal.tf.review.dependents import MAX_SHOWN, MAX_SHOWN_INSTANCES
from tests.tf.plans import resource, review_of


def uses(*references):
    return {"references": references}


def configured(address, *references, **fields):
    return {"address": address, "expressions": {"block": [{"x": uses(*references)}]}, **fields}


def planned(address, *actions):
    return resource({}, {}, actions=actions or ["no-op"], address=address)


def state_of(needs):
    resources = [{"address": address, "depends_on": needed} for address, needed in needs.items()]
    return {"values": {"root_module": {"resources": resources}}}


def tree(change):
    return [
        f"{'  ' * each.depth}{each.address} {each.action}".rstrip() for each in change.dependents
    ]


def test_references_and_depends_on_make_a_tree_in_reading_order():
    resources = [
        configured("t.subnet", "t.net.id", "t.net"),
        configured("t.alarm", depends_on=["t.net"]),
        configured("data.t.lookup", "t.subnet[0].id", "t.subnet[0]", "t.subnet"),
        configured("t.apart", "var.net"),
    ]
    review = review_of(
        planned("t.net", "delete", "create"),
        planned("t.subnet[0]", "update"),
        *map(planned, ["t.alarm", "data.t.lookup", "t.apart"]),
        configuration={"root_module": {"resources": resources}},
    )
    replaced, updated = review.changes
    assert tree(replaced) == ["  t.subnet[0] update", "    data.t.lookup", "  t.alarm"]
    assert [each.via for each in replaced.dependents] == ["t.net", "t.subnet[0]", "t.net"]
    assert (replaced.more_dependents, updated.dependents) == (0, [])


def test_dependents_are_followed_through_modules_and_stay_in_their_instance():
    module = {
        "resources": [configured("t.disk", "var.key"), configured("t.host", "t.disk")],
        "outputs": {"host": {"expression": uses("t.host")}, "fixed": {"expression": {}}},
    }
    root = {
        "resources": [
            configured("t.dns", 'module.app["a.b"].host', "module.app"),
            configured("t.apart", 'module.app["a.b"].fixed', "module.app"),
            configured("t.last", depends_on=["module.app"]),
        ],
        "module_calls": {
            "app": {"expressions": {"key": uses("t.key")}, "module": module},
            "late": {"depends_on": ["t.dns"], "module": {"resources": [configured("t.job")]}},
        },
    }
    review = review_of(
        planned('module.app["a.b"].t.disk', "delete"),
        planned("t.key", "delete"),
        *map(planned, ['module.app["a.b"].t.host', 'module.app["c"].t.disk']),
        *map(planned, ['module.app["c"].t.host', "module.late.t.job"]),
        *map(planned, ["t.dns", "t.apart", "t.last"]),
        configuration={"root_module": root},
    )
    disk, key = review.changes
    assert tree(disk) == [
        '  module.app["a.b"].t.host',
        "    t.dns",
        "      module.late.t.job",
        "  t.last",
    ]
    assert [each.address for each in key.dependents if each.depth == 1] == [
        'module.app["a.b"].t.disk',
        'module.app["c"].t.disk',
    ]


def test_the_state_knows_the_dependents_of_what_left_the_configuration():
    needs = {"t.net": [], "t.subnet": ["t.net"], "t.host": ["t.net", "t.subnet"]}
    review = review_of(*(planned(each, "delete") for each in needs), prior_state=state_of(needs))
    assert tree(review.changes[0]) == ["  t.subnet delete", "    t.host delete"]


def test_a_large_tree_is_cut_and_the_rest_is_counted():
    users = [*(f"t.many[{n}]" for n in range(100)), *(f"t.n{n}" for n in range(100))]
    state = state_of({user: ["t.net"] for user in users})
    [change] = review_of(planned("t.net", "delete"), prior_state=state).changes
    assert (len(change.dependents), change.more_dependents) == (MAX_SHOWN, 200 - MAX_SHOWN)
    assert sum("many" in each.address for each in change.dependents) == MAX_SHOWN_INSTANCES


def test_a_cycle_ends():
    state = state_of({"t.a": ["t.b"], "t.b": ["t.a"]})
    assert tree(review_of(planned("t.a", "delete"), prior_state=state).changes[0]) == ["  t.b"]
