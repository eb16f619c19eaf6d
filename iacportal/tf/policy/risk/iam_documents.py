"""AWS policy documents, reduced to the wide things that they allow or deny."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.formats.plan import ValueChange
from iacportal.tf.masking.masks import UNKNOWN, fingerprint
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.grants import widened
from iacportal.tf.policy.risk.subject import (
    Check,
    Subject,
    is_marked,
    listed,
    matches,
    values_at,
    with_unknowns,
)

# Everything, a whole service, or a whole verb that changes things. `s3:Get*` only reads.
_WILDCARD = (
    r"[^:]*\*[^:]*(:.*)?|[^:]*:(\*.*|[a-z]?\*|(add|assume|associate|attach|authorize|create|delete"
    r"|detach|disable|enable|modify|pass|put|remove|run|set|start|stop|terminate|update|write)\*)"
)
# Whoever has these can give themselves the rest, so trading `*` for them narrows nothing.
_SELF_GRANTING = r"(iam|organizations|sso):\*"
_WHOLE_SERVICE = r"([^:]*:)?\*"
_ANYONE = r"\*|arn:[^:]*:iam::\*:(root|\*|role/\*|user/\*)"
_ACCOUNT = r"arn:[^:]*:iam::\d+:root|\d{12}"
_SHARED_ISSUER = r".*(token\.actions\.githubusercontent\.com|/gitlab\.com|/app\.terraform\.io)"
# A negated or optional operator lets in every caller who simply lacks the key.
_REQUIRING = r"(foranyvalue:)?((string|arn)(equals|like)(ignorecase)?|ipaddress)"
_IDENTIFYING = (
    r"aws:(source(arn|account|owner|vpce?|ip|orgid|orgpaths)|userid|username|vpce(account|org\w+)"
    r"|principal(arn|account|orgid|orgpaths|servicename))|kms:calleraccount"
    r"|s3:dataaccesspoint(account|arn)|lambda:eventsourcetoken"
    r"|.*:(sub|repository|repository_id|repository_owner|repository_owner_id|job_workflow_ref)"
)
_ANY_VALUE = r"[*?:/]*|.*/[0-7]|(repo|arn|arn:aws|o-)[*?:/]*|arn:[^:]*:[^:]*:[^:]*:\*(:.*)?"
_MOST_COMPARISONS = 20_000
_GLOB = re.compile(r"[*?]")


class _Statement(Struct):
    actions: list[str]
    excepted: frozenset[str] | None  # With NotAction, it allows everything but these.
    resources: list[str]
    principals: frozenset[str]
    conditions: frozenset[bytes]
    is_public: bool


class PolicyDocument(Check, frozen=True):
    path: str = "policy"
    # A key's policy must give its own account everything, or nobody can manage the key.
    trusts_account: bool = False

    def paths(self) -> list[str]:
        return [self.path]

    def findings(self, subject: Subject) -> Iterator[Finding]:
        after: list[_Statement] = []
        sources = [(subject.resource.change, self.path)]
        for document in values_at(subject.after, self.path):
            if document is UNKNOWN:
                subject.note_unknown(self.path, rarely_computed="policy" in subject.resource.type)
                if read := subject.configuration.deferred_source(subject.resource, self.path):
                    after += _statements(_deferred_document(read.change))
                    sources.append((read.change, "statement"))
            elif type(document) is not str or _may_be_wide(document):
                after += _statements(document)
        risky = [(each, self._wildcards(each)) for each in after]
        risky = [(each, wildcards) for each, wildcards in risky if wildcards or each.is_public]
        if not risky:
            return
        before = [
            statement
            for document in values_at(subject.before, self.path)
            for statement in _statements(document)
        ]
        if _size(before) * _size(after) > _MOST_COMPARISONS:
            before = []
        is_public = any(
            each.is_public and not all(_allowed(each, action, before) for action in each.actions)
            for each, _ in risky
        )
        actions = [
            "everything but its NotAction list" if each.excepted is not None else action
            for each, wildcards in risky
            for action in wildcards
            if not _allowed(each, action, before)
        ]
        is_secret = any(is_marked(change, [path]) for change, path in sources)
        wide = f"wildcard actions{'' if is_secret else f' ({listed(actions)})'}"
        if is_public or actions:
            yield widened(subject, wide if actions else "access", to_anyone=is_public)

    def _wildcards(self, statement: _Statement) -> list[str]:
        principals = statement.principals
        is_own = all(not each or matches(_ACCOUNT, each) for each in principals)
        if self.trusts_account and principals and is_own:
            return []
        return [each for each in statement.actions if "*" in each and matches(_WILDCARD, each)]


def shutting_out(document: Json) -> set[bytes]:
    """Its statements that deny a whole service to everyone, or to all but some callers."""
    found = set()
    for statement in values_at(document, "Statement"):
        if type(statement) is not dict or not matches("deny", statement.get("Effect")):
            continue
        conditions = sorted(_conditions(statement.get("Condition")))
        principals = [*values_at(statement, "Principal"), *values_at(statement, "Principal.AWS")]
        is_whole = any(matches(_WHOLE_SERVICE, each) for each in values_at(statement, "Action"))
        if (
            ("*" in principals or "NotPrincipal" in statement)
            and (is_whole or "NotAction" in statement)
            and all(_excepts_callers(*each) for each in conditions)
        ):
            found.add(fingerprint({key: statement[key] for key in statement.keys() - {"Sid"}}))
    return found


def _excepts_callers(operator: str, key: str, values: list[str]) -> bool:
    """Whether it only spares some callers from a deny. One that demands TLS does not."""
    if matches("aws:(viaawsservice|principalisawsservice)", key):
        return values == ["false"]
    return "not" in operator.lower() and matches(_IDENTIFYING, key)


def _may_be_wide(document: str) -> bool:
    """Most documents can be passed over without being decoded."""
    return "*" in document or "Not" in document or "Federated" in document or "\\u" in document


def _statements(document: Json) -> Iterator[_Statement]:
    document = embedded_json(document) if type(document) is str else document
    for statement in values_at(document, "Statement"):
        if type(statement) is not dict or str(statement.get("Effect")).lower() == "deny":
            continue
        excepted = frozenset(map(str.lower, _texts(statement.get("NotAction")))) or None
        principal = statement.get("Principal")
        principals = frozenset(
            _texts(principal)
            if type(principal) is not dict
            else (text for named in principal.values() for text in _texts(named))
        )
        conditions = list(_conditions(statement.get("Condition")))
        is_open = bool(statement.get("NotPrincipal")) or any(
            matches(_ANYONE, each) or matches(_SHARED_ISSUER, each) for each in principals
        )
        yield _Statement(
            actions=["*"] if excepted else _texts(statement.get("Action")),
            excepted=excepted,
            resources=_texts(statement.get("Resource")) or ["*"],
            principals=principals,
            conditions=frozenset(map(fingerprint, conditions)),
            is_public=is_open and not any(_identifies(*each) for each in conditions),
        )


def _texts(value: Json) -> list[str]:
    """An unknown text is empty."""
    items = value if type(value) is list else [value]
    return ["" if each is UNKNOWN else str(each) for each in items if each is not None]


def _conditions(condition: Json) -> Iterator[tuple[str, str, list[str]]]:
    for operator, tests in condition.items() if type(condition) is dict else ():
        for key, values in tests.items() if type(tests) is dict else ():
            texts = sorted(text.lower() or "unknown" for text in _texts(values))
            yield operator, key.lower(), texts


def _identifies(operator: str, key: str, values: list[str]) -> bool:
    """Whether a condition limits who may call, and not just how."""
    return (
        matches(_REQUIRING, operator)
        and matches(_IDENTIFYING, key)
        and not any(matches(_ANY_VALUE, value[:200]) for value in values)
    )


def _allowed(statement: _Statement, action: str, before: list[_Statement]) -> bool:
    """Whether the old statements allowed this action as widely."""
    resources = [
        resource
        for old in before
        if (old.is_public or not statement.is_public)
        and (statement.principals <= old.principals or "*" in old.principals)
        and (old.conditions <= statement.conditions)
        and _covers_action(old, statement, action)
        for resource in old.resources
    ]
    return bool(resources) and all(
        not new or any(_covers(old, new) for old in resources) for new in statement.resources
    )


def _covers_action(old: _Statement, new: _Statement, action: str) -> bool:
    if old.excepted is not None:
        return new.excepted is not None and old.excepted <= new.excepted
    if matches(_SELF_GRANTING, action):
        return action.lower() in map(str.lower, old.actions)
    return any(_covers(each.lower(), action.lower()) for each in old.actions)


def _covers(pattern: str, text: str) -> bool:
    return pattern == text or (bool(_GLOB.search(pattern)) and fnmatchcase(text, pattern))


def _size(statements: list[_Statement]) -> int:
    return sum(len(each.actions) + len(each.resources) for each in statements)


def _deferred_document(read: ValueChange) -> Json:
    """The JSON of an `aws_iam_policy_document` is unknown long after its statements are known."""
    statements = values_at(with_unknowns(read, ["statement"]), "statement")
    return {"Statement": [_deferred_statement(each) for each in statements if type(each) is dict]}


def _deferred_statement(block: dict[str, Json]) -> Json:
    conditions: dict[str, dict[str, Json]] = {}
    for each in values_at(block, "condition"):
        if type(each) is dict:
            tests = conditions.setdefault(str(each.get("test")), {})
            tests[str(each.get("variable"))] = each.get("values")
    return {
        "Effect": block.get("effect"),
        "Action": block.get("actions"),
        "NotAction": block.get("not_actions"),
        "Resource": block.get("resources"),
        "Principal": values_at(block, "principals.identifiers"),
        "NotPrincipal": block.get("not_principals"),
        "Condition": conditions,
    }
