"""The two-person rule. Whatever shows a count of approvals takes it from here."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, QuerySet, Value

from apps.accounts.models import Role
from apps.approvals.models import Decision
from apps.audit.models import Event
from apps.plans.models import Finding
from apps.plans.selectors import rules_at
from apps.policies.policy import Policy
from apps.runs.models import Run
from apps.stacks.permissions import is_granted

# All that a count reads of a run.
COUNTED_FIELDS = (
    *("status", "digest", "is_emergency", "required_approvals", "needs_extra_approver"),
    *("requester", "requester_is_person", "requester_named_by"),
    "stack__environment__required_approvals",
)


@dataclass(frozen=True)
class Quorum:
    required: int
    # What an approval must acknowledge.
    review_rules: list[str]
    # Rejections and withdrawn approvals too.
    decisions: list[Decision]
    counted: list[Decision]
    # Active approvals that do not count, each with the reason.
    discounted: list[tuple[Decision, str]]
    # Everyone who approved also wrote some of the commits.
    lacks_outsider: bool
    # Teams that a finding asks for, and that none of the counted approvers is in.
    missing_teams: list[str]

    @property
    def problem(self) -> str:
        """What is still missing; empty when the quorum holds."""
        gaps = []
        if len(self.counted) < self.required:
            gaps.append(f"{len(self.counted)} of {self.required} approvals so far.")
            gaps += [f"{decision.user_name} {why}." for decision, why in self.discounted]
        elif self.lacks_outsider:
            gaps.append("One approver must have written none of the commits since the last apply.")
        gaps += [
            f"A finding needs an approver from the team {team}." for team in self.missing_teams
        ]
        return " ".join(gaps)

    @property
    def approver_ids(self) -> set[int]:
        """Whose approvals are not withdrawn, whether they count or not."""
        return {each.user_id for each in self.decisions if each.is_active_approval}

    @property
    def holds(self) -> bool:
        return not self.problem

    @property
    def tally(self) -> str:
        """For a list, where “2 of 2” would read as enough when they are the wrong two."""
        given = len(self.counted)
        if given >= self.required and not self.holds:
            return f"{given}, needs another"
        return f"{given} of {self.required}"


def active_approvals(run: Run) -> QuerySet[Decision]:
    return run.decisions.filter(approves=True, withdrawn_at=None)


def requesters_of(run: Run) -> set[int]:
    """Everyone who asked for the run, or could have asked in its requester's name."""
    others = (user.pk for user in run.co_requesters.all())
    return {pk for pk in (run.requester_id, *others) if pk}


def _decisions_with_users(run_ids: list[int]) -> QuerySet[Decision]:
    decisions = Decision.objects.filter(run__in=run_ids).select_related("user")
    asked = Run.co_requesters.through.objects.filter(run=OuterRef("run"), user=OuterRef("user"))
    return decisions.annotate(  # type: ignore[no-redef]
        has_role=is_granted(Role.APPROVER, user="user", stack="run__stack"),
        is_by_co_requester=Exists(asked),
        commits=F("run__sealed_plan__commits"),
    )


def counted_at_start(run: Run) -> QuerySet[Decision]:
    """The approvals that the gate counted, whatever has become of the people since."""
    passed = Event.objects.filter(run_id=run.pk, action="gate.passed")
    names = [name for event in passed for name in event.details["approvers"]]
    return active_approvals(run).filter(user_name__in=names)


def approvals_required(run: Run) -> int:
    floor = 1 if run.requester_is_person else 2
    usual = max(floor, run.required_approvals, run.stack.environment.required_approvals)
    return (floor if run.is_emergency else usual) + run.needs_extra_approver


def demands_record(run: Run, policy: Policy) -> None:
    """Fix what the run's findings ask of its quorum. A change of policy makes the run stale."""
    demands = policy.demands(rules_at(run, Finding.Level.REVIEW))
    if any(demand.extra_approver for demand in demands):
        run.needs_extra_approver = True
        run.save(update_fields=["needs_extra_approver"])
    run.required_teams.add(*(demand.team_id for demand in demands if demand.team_id))


def quorum_of(run: Run) -> Quorum:
    return quorums_of([run])[run.pk]


def quorums_of(runs: Collection[Run]) -> dict[int, Quorum]:
    """By run ID, in two queries however many runs there are."""
    run_ids = [run.pk for run in runs]
    decisions, rules = defaultdict(list), defaultdict(list)
    teams: defaultdict[int, dict[str, set[int]]] = defaultdict(dict)
    for decision in _decisions_with_users(run_ids):
        decisions[decision.run_id].append(decision)
    for run_id, rule, team, member in _demands(run_ids):
        if team:
            teams[run_id].setdefault(team, set()).add(member)
        else:
            rules[run_id].append(rule)
    return {run.pk: _quorum(run, decisions[run.pk], rules[run.pk], teams[run.pk]) for run in runs}


def _demands(run_ids: list[int]) -> Iterable[tuple[int, str, str, int]]:
    """Each row has a rule to acknowledge, or a member of a team that must give an approver."""
    findings = Finding.objects.filter(run__in=run_ids, level=Finding.Level.REVIEW).order_by()
    teams = Run.required_teams.through.objects.filter(run__in=run_ids)
    rules = findings.values_list("run", "rule", Value(""), Value(0))
    members = teams.values_list("run", Value(""), "team__name", "team__members")
    return rules.union(members).order_by("rule")


def _quorum(
    run: Run,
    decisions: list[Decision],
    review_rules: list[str],
    teams: dict[str, set[int]],
) -> Quorum:
    counted, discounted = [], []
    for approval in (each for each in decisions if each.is_active_approval):
        if why := _why_not_counted(approval, run, review_rules):
            discounted.append((approval, why))
        else:
            counted.append(approval)
    approvers = {approval.user_id for approval in counted}
    lacks_outsider = all(map(_is_by_author, counted))
    # Whoever linked the pusher's account could be the pusher, and so is not enough alone.
    rests_on_linker = bool(approvers) and approvers <= set(run.requester_named_by)
    return Quorum(
        required=max(approvals_required(run), 2 if rests_on_linker else 1),
        review_rules=review_rules,
        decisions=decisions,
        counted=counted,
        discounted=discounted,
        lacks_outsider=bool(counted) and lacks_outsider,
        missing_teams=[name for name in sorted(teams) if teams[name].isdisjoint(approvers)],
    )


def _is_by_author(approval: Decision) -> bool:
    authors = (commit["author_email"].lower() for commit in approval.commits or ())
    return not approval.user.addresses.isdisjoint(authors)


def _why_not_counted(approval: Decision, run: Run, review_rules: list[str]) -> str:
    user = approval.user
    if not user.is_active:
        return "has been deactivated"
    if user.is_service or user.pk == run.requester_id or approval.is_by_co_requester:
        return "cannot approve this run"
    if not approval.has_role:
        return "no longer has the approver role"
    if approval.digest != run.digest:
        return "approved another digest"
    if not set(review_rules) <= set(approval.acknowledged):
        return "has not acknowledged every finding"
    return ""
