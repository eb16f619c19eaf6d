"""The rules that an organisation configures: tags, regions, sizes and deletion protection."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from iacportal.tf.masking.masks import UNKNOWN
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.knowledge import Profile
from iacportal.tf.policy.risk.removals import DATA_STORES
from iacportal.tf.policy.risk.settings import DELETION, Protection
from iacportal.tf.policy.risk.subject import Block, Subject, listed, values_among, values_at
from iacportal.tf.policy.rules import RULES, RuleOptions

_ZONE = re.compile(r"([a-z]+(?:-[a-z]+)+-?\d+)(?:-?[a-z]|-[a-z]+-\d[a-z])")


def is_configured(options: RuleOptions) -> bool:
    return bool(
        options.required_tags
        or options.allowed_regions
        or options.allowed_instance_sizes
        or options.require_deletion_protection
    )


def attributes_read(profile: Profile) -> set[str]:
    paths = f"{profile.tables.tags} {profile.tables.regions} {profile.sizes}"
    return {path.partition(".")[0] for path in paths.split()} | profile.attributes


def standard_findings(
    subject: Subject, profile: Profile, options: RuleOptions
) -> Iterator[Finding]:
    if options.required_tags:
        yield from _tag_findings(subject, profile.tables.tags.split(), options.required_tags)
    if options.allowed_regions:
        yield from _region_findings(subject, profile.tables.regions, options.allowed_regions)
    if options.allowed_instance_sizes:
        yield from _size_findings(subject, profile.sizes, options.allowed_instance_sizes)
    if options.require_deletion_protection and profile.kind in DATA_STORES:
        yield from _deletion_findings(subject, profile)


def _tag_findings(
    subject: Subject, paths: list[str], required: tuple[str, ...]
) -> Iterator[Finding]:
    paths = [path for path in paths if _has_attribute(subject.after, path)]
    missing = set(required) - _tags(subject.after, paths)
    if not subject.is_new:
        missing &= _tags(subject.before, paths)
    if not paths or not missing:
        return
    # The first path is the one that people write. The others add the provider's defaults.
    if UNKNOWN in values_at(subject.after, paths[0]):
        subject.note_unknown(paths[0], rarely_computed=True)
        if subject.hidden:
            return
    yield RULES["required-tags"].finding(
        subject.resource.address,
        f"It lacks required tags ({listed(sorted(missing))}), so its cost and its owner cannot be "
        "traced. Add them to the resource, or to the provider's defaults.",
    )


def _has_attribute(side: Block, path: str) -> bool:
    parent, _, name = path.rpartition(".")
    return any(
        type(block) is dict and name in block and type(block[name]) is not list
        for block in values_at(side, parent)
    )


def _tags(side: Block, paths: list[str]) -> set[str]:
    maps = (tags for path in paths for tags in values_at(side, path) if type(tags) is dict)
    return {key for tags in maps for key, value in tags.items() if value not in (None, "")}


def _region_findings(subject: Subject, paths: str, allowed: tuple[str, ...]) -> Iterator[Finding]:
    regions = _regions(subject.after, paths)
    if not regions:
        for path in paths.split():
            if UNKNOWN in values_at(subject.after, path):
                subject.note_unknown(path)
    details = None
    if not regions and subject.is_new and not subject.hidden:
        regions = _regions({"region": subject.configuration.provider_region(subject.resource)})
        details = " (its provider's)"
    if not subject.is_new and not _regions(subject.before, paths):
        return
    patterns = ["global", *map(_plain, allowed)]
    outside = _outside(regions - _regions(subject.before, paths), patterns)
    if outside:
        yield RULES["allowed-regions"].finding(
            subject.resource.address,
            f"Its region{details or subject.quoted(outside, paths.split())} is not an allowed "
            f"one, which can break rules on where data is kept. Use one of: {listed(allowed)}.",
        )


def _regions(side: Block, paths: str = "region") -> set[str]:
    names = (_plain(each) for each in values_among(side, paths) if each and type(each) is str)
    return {zone[1] if (zone := _ZONE.fullmatch(name)) else name for name in names}


def _plain(name: str) -> str:
    """Azure accepts both "West Europe" and "westeurope"."""
    return name.lower().replace(" ", "")


def _size_findings(subject: Subject, paths: str, allowed: tuple[str, ...]) -> Iterator[Finding]:
    for path in paths.split():
        if UNKNOWN in values_at(subject.after, path):
            subject.note_unknown(path)
    new = _sizes(subject.after, paths) - _sizes(subject.before, paths)
    if outside := _outside(new, [each.lower() for each in allowed]):
        yield RULES["allowed-instance-sizes"].finding(
            subject.resource.address,
            f"Its size{subject.quoted(outside, paths.split())} is not an allowed one, and may "
            f"cost far more than expected. Use one of: {listed(allowed)}.",
        )


def _sizes(side: Block, paths: str) -> set[str]:
    """Google gives a machine type by name or as a URL."""
    values = values_among(side, paths)
    return {each.rpartition("/")[2] for each in values if each and type(each) is str}


def _outside(names: set[str], patterns: list[str]) -> list[str]:
    return sorted(
        name for name in names if not any(fnmatchcase(name.lower(), each) for each in patterns)
    )


def _deletion_findings(subject: Subject, profile: Profile) -> Iterator[Finding]:
    switches = [
        check
        for check, _ in profile.checks
        if isinstance(check, Protection) and check.what == DELETION and not check.on_by_default
    ]
    certain = [switch for switch in switches if not switch.if_offered]
    if not certain or "create" not in subject.resource.change.actions:
        return
    for path in (path for switch in switches for path in switch.paths()):
        values = values_at(subject.after, path)
        if UNKNOWN in values:
            subject.note_unknown(path)
            if path in subject.hidden:
                return
        elif values and any(
            path in each.paths() and each.is_on(subject.after) for each in switches
        ):
            return
    yield RULES["deletion-protection"].finding(
        subject.resource.address,
        "This data store is created without deletion protection, so one mistaken plan or click "
        f"can destroy it. Switch on {certain[0].paths()[0]}.",
    )
