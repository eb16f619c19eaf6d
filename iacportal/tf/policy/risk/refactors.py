"""Changes that are really renames, with the `moved` blocks that would avoid them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import ResourceChange, instance_address
from iacportal.tf.masking.masks import fingerprint, has_mark
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.subject import Block, is_marked
from iacportal.tf.policy.rules import RULES

Pair = tuple[ResourceChange, ResourceChange]

_NAMES = ("name", "bucket", "identifier", "cluster_identifier", "function_name", "account_id")
_PLACES = ("region", "location", "zone", "project", "resource_group_name", "zone_id", "type")
_LABELS = ("tags", "tags_all", "labels", "effective_labels", "terraform_labels", "description")
# Each shape costs one pass over the deletes of a type, so their number is bounded.
_MOST_SHAPES = 8
_LONGEST_KEY = 100


def rename_findings(
    deleted: list[ResourceChange], created: list[ResourceChange]
) -> Iterator[Finding]:
    by_type: dict[str, tuple[list[ResourceChange], list[ResourceChange]]] = {}
    for resource in deleted:
        if type(resource.change.before) is dict and not resource.deposed:
            by_type.setdefault(resource.type, ([], []))[0].append(resource)
    for resource in created:
        if resource.type in by_type and type(resource.change.after) is dict:
            by_type[resource.type][1].append(resource)
    for olds, news in by_type.values():
        for old, new in _renames(olds, news) if news else ():
            yield RULES["likely-rename"].finding(
                old.address,
                f"It is deleted while {new.address} is created much like it, which looks like a "
                "rename. To keep the object, add this block to the root module and plan again.",
                _moved(old.address, new.address),
            )


def _moved(source: str, target: str) -> str:
    return f"moved {{\n  from = {source}\n  to   = {target}\n}}\n"


def _renames(olds: list[ResourceChange], news: list[ResourceChange]) -> Iterator[Pair]:
    """Pair by all known values, then without labels, then by name alone."""
    is_only_pair = len(olds) == len(news) == 1
    news = _without_new_names(olds, news)
    settings = {new.address: _settings(new) for new in news}
    views: list[Callable[[Block], tuple[str, ...]]] = [tuple, _without_labels, _identity]
    for view in views:
        shapes = defaultdict(list)
        for new in news:
            shapes[view(settings[new.address])].append(new)
        for shape in sorted(shapes, key=lambda each: -len(shapes[each]))[:_MOST_SHAPES]:
            if not shape and view is not tuple:
                continue
            pairs = _pairs(olds, shapes[shape], shape, is_evidence=bool(shape) or is_only_pair)
            if view is not _identity:
                pairs = [pair for pair in pairs if not _drops_a_setting(*pair)]
            yield from pairs
            paired = {resource.address for pair in pairs for resource in pair}
            olds = [each for each in olds if each.address not in paired]
            news = [each for each in news if each.address not in paired]


def _without_new_names(
    olds: list[ResourceChange], news: list[ResourceChange]
) -> list[ResourceChange]:
    """An object with a name that no deleted one had is really new, and most creates are."""
    for name in _NAMES:
        had = {"", *(str(old.change.before.get(name)) for old in olds)}
        news = [
            new
            for new in news
            if type(text := new.change.after.get(name)) is not str or text in had
        ]
    return news


def _settings(new: ResourceChange) -> Block:
    """The attributes that are wholly known and set. Nested blocks gain defaults once applied."""
    after, masks = new.change.after, _unknown_masks(new)
    return {
        name: value
        for name, value in sorted(after.items())
        if value
        and not (type(value) is list and type(value[0]) is dict)
        and not has_mark(masks.get(name))
    }


def _unknown_masks(new: ResourceChange) -> Block:
    masks = new.change.after_unknown
    return masks if type(masks) is dict else {}


def _without_labels(settings: Block) -> tuple[str, ...]:
    return tuple(name for name in settings if name not in _LABELS)


def _identity(settings: Block) -> tuple[str, ...]:
    names = tuple(name for name in _NAMES if name in settings)
    return names and (*names, *(name for name in _PLACES if name in settings))


def _pairs(
    olds: list[ResourceChange],
    news: list[ResourceChange],
    shape: tuple[str, ...],
    *,
    is_evidence: bool,
) -> list[Pair]:
    def key(resource: ResourceChange, side: Block) -> bytes:
        values = [side.get(name) for name in shape]
        # Kubernetes keeps an object's name in a nested block.
        metadata = side.get("metadata")
        if metadata and type(metadata) is list and type(metadata[0]) is dict:
            values.append(metadata[0].get("name") or None)
        return fingerprint([values, "" if is_evidence else resource.name])

    groups: dict[bytes, tuple[list[ResourceChange], list[ResourceChange]]] = {}
    for new in news:
        groups.setdefault(key(new, new.change.after), ([], []))[1].append(new)
    for old in olds:
        if group := groups.get(key(old, old.change.before)):
            group[0].append(old)
    return [pair for alike in groups.values() if alike[0] for pair in _closest(*alike)]


def _closest(olds: list[ResourceChange], news: list[ResourceChange]) -> Iterator[Pair]:
    """Among equal objects, those that keep their name and key belong together."""
    waiting = {(new.name, str(new.index)): new for new in news}
    kept = [(old, waiting.pop((old.name, str(old.index)), None)) for old in olds]
    taken = {new.address for _, new in kept if new}
    yield from ((old, new) for old, new in kept if new)
    rest = (new for new in news if new.address not in taken)
    yield from zip((old for old, new in kept if not new), rest, strict=False)


def _drops_a_setting(old: ResourceChange, new: ResourceChange) -> bool:
    """Whether the old object is set up in a way that the new one leaves out."""
    after = new.change.after
    unknown = _unknown_masks(new)
    return any(
        value is None
        and name not in _LABELS
        and old.change.before.get(name)
        and name not in unknown
        for name, value in after.items()
    )


def shift_findings(resources: list[ResourceChange]) -> Iterator[Finding]:
    """Instances of `count` that take each other's values, because a list changed in the middle."""
    counted = defaultdict(list)
    for resource in resources:
        if type(resource.index) is int and resource.mode == "managed" and not resource.deposed:
            counted[resource.module_address, resource.type, resource.name].append(resource)
    for (module, kind, name), instances in counted.items():
        shift = _shifted_value(instances) if len(instances) > 1 else None
        if shift is None:
            continue
        first, path = shift
        label, snippet = "a stable name", ""
        if not any(is_marked(each.change, path[:1]) for each in instances):
            label = f"its {'.'.join(path)}"
            wanted = {_text_at(each.change.after, path) for each in instances}
            snippet = "\n".join(
                _moved(each.address, instance_address(module or "", "managed", kind, name, key))
                for each in instances
                if (key := _text_at(each.change.before, path)) and key in wanted
            )
        yield RULES["likely-rename"].finding(
            first.address,
            "Instances of this resource take each other's values, because the list behind its "
            f"count has shifted. To leave them alone, switch to for_each, keyed by {label}, add "
            "a moved block for each to the root module, and plan again.",
            snippet,
        )


def _shifted_value(instances: list[ResourceChange]) -> tuple[ResourceChange, list[str]] | None:
    """A changed instance, and the path of a text that tells instances apart and has moved."""
    changed = [
        each
        for each in instances
        if each.change.actions != ("no-op",) and each.change.before and each.change.after
    ]
    for resource in changed[:_MOST_SHAPES]:
        for path in _changed_texts(resource)[:_MOST_SHAPES]:
            olds = Counter(_text_at(each.change.before, path) for each in instances)
            news = Counter(_text_at(each.change.after, path) for each in instances)
            del olds[""], news[""]
            old, new = _text_at(resource.change.before, path), _text_at(resource.change.after, path)
            if (new in olds or old in news) and {*olds.values(), *news.values()} == {1}:
                return resource, path
    return None


def _changed_texts(resource: ResourceChange) -> list[list[str]]:
    before, after = resource.change.before, resource.change.after
    if type(before) is not dict or type(after) is not dict:
        return []
    paths = [
        [name, *inner]
        for name, value in before.items()
        if value != after.get(name)
        for inner in ([[key] for key in value] if type(value) is dict else [[]])
    ]
    texts = ((path, _text_at(before, path), _text_at(after, path)) for path in paths)
    changed = [path for path, old, new in texts if old and new and old != new]
    return sorted(changed, key=lambda path: (path[-1].lower() not in _NAMES, len(path)))


def _text_at(side: Json, path: list[str]) -> str:
    for step in path:
        side = side.get(step) if type(side) is dict else None
    return side if type(side) is str and len(side) <= _LONGEST_KEY else ""


def mixed_findings(moved: list[ResourceChange], changed_count: int) -> Iterator[Finding]:
    advice = "A refactor is only easy to trust when it changes nothing: apply the moves first."
    both = [each for each in moved if each.change.actions not in ((), ("no-op",))]
    for resource in both:
        yield RULES["mixed-refactor"].finding(
            resource.address, f"It is both moved and changed in this plan. {advice}"
        )
    if moved and changed_count and not both:
        yield RULES["mixed-refactor"].finding(
            "", f"This plan moves some resources and changes others. {advice}"
        )
