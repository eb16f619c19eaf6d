"""The names in the risk rules' and the attachments' tables that a real provider does not have.

A row is some types, which may be globs, and the paths that are read from them. `a|b` is either.
"""

import fnmatch
import json

from tests.tools.jobs import Host, requiring, succeeds


def schema_of(provider, folder):
    job = Host(folder).initialised(requiring(f"hashicorp/{provider}"))
    printed = json.loads(succeeds(job.run(["providers", "schema", "-json"])))
    (schema,) = printed["provider_schemas"].values()
    return schema


def rule_rows(tables):
    yield from ((types, []) for types in (*tables.critical.values(), tables.renewed))
    yield from ((types, guard.target.split()) for types, guard in tables.guards.items())
    yield from ((types, paths.split()) for types, paths in tables.sizes.items())
    for table in tables.checks:
        for types, checks in table.items():
            yield from ((types, check.paths()) for check in checks)
            parents = (getattr(check, "parent", None) for check in checks)
            yield from ((parent.type, []) for parent in parents if parent)


class _Blank(dict):
    """An object without values, which notes the attributes that it is asked for."""

    def get(self, name, default=None):
        return self.setdefault(name)


def attachment_rows(links, resources):
    for link in links:
        pointer, _, targets = link.join.partition("=")
        # A link to one attribute of a block is joined on that block.
        block = link.attribute.rpartition(".")[0]
        within = [f"{block}.{each}" for each in targets.split("|") if block]
        child = _Blank()
        entries = [each for each in link.claims(child, lambda *_: []) if isinstance(each, dict)]
        # A provider that merges entries keeps them in a shape of its own.
        fields = [] if link.split else [*link.key.split(), *(name for e in entries for name in e)]
        own = [link.attribute, *link.follows.split(), "|".join([targets, *within])]
        yield link.parents, [*filter(None, own), *(f"{link.attribute}.{each}" for each in fields)]

        children = _children(link, resources)
        yield " ".join(children), pointer.split()
        # One function may serve all that write to an attribute, each with a part of what it reads.
        alike = [e for e in links if (e.parents, e.attribute) == (link.parents, link.attribute)]
        writers = [resources.get(name) for each in alike for name in _children(each, resources)]
        yield children[0], [name for name in child if not any(has_path(w, name) for w in writers)]


def _children(link, resources):
    stems = [name.rpartition("_")[0] for name in fnmatch.filter(resources, link.parents)] or [""]
    return sorted({name for stem in stems for name in link.children.format(stem=stem).split()})


def missing_names(rows, resources, *, whole_globs=False):
    """Each is `TYPE` or `TYPE.path`.

    A type that is named in full must have every path of its row, as must all under `whole_globs`.
    Otherwise a glob may take in types without the setting, while the row has one with it. But a
    type that has a path's first step must have its end.
    """
    missing = set()
    for types, paths in rows:
        matched = {each: fnmatch.filter(resources, each) for each in types.split()}
        missing |= {pattern for pattern, names in matched.items() if not names}
        for path in paths:
            having = {
                n for names in matched.values() for n in names if has_path(resources[n], path)
            }
            for pattern, names in matched.items():
                lacking = set(names) - having
                if "*" in pattern and having and not whole_globs:
                    lacking = {n for n in lacking if has_path(resources[n], path.partition(".")[0])}
                missing |= {f"{name}.{path}" for name in lacking}
    return missing


def has_path(node, path):
    if "|" in path:
        return any(has_path(node, each) for each in path.split("|"))
    step, _, rest = path.partition(".")
    member = _members(node).get(step)
    return member is not None and (not rest or _is_free_form(member) or has_path(member, rest))


def _is_free_form(node):
    """The schema does not describe a map's keys, a manifest, or JSON in a string."""
    match node:
        case {"type": "string" | "dynamic" | ["map", _]}:
            return True
    return False


def _members(node):
    """What a block holds, or an attribute whose type is an object or a collection of objects."""
    match node:
        case {"block": block}:
            return block.get("attributes", {}) | block.get("block_types", {})
        case {"nested_type": nested}:
            return nested["attributes"]
        case {"type": ["list" | "set", inner]}:
            return _members({"type": inner})
        case {"type": ["object", fields]}:
            return {name: {"type": kind} for name, kind in fields.items()}
    return {}
