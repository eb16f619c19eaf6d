"""Everything that a page shows of one review. Each part is read when it is first asked for."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.db.models import Count, F, Min, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.http import QueryDict
from django.urls import reverse
from django.utils.functional import cached_property

from apps.console.review.cards import Card, Fold, cards_of
from apps.console.shared import badge_styles
from apps.console.shared.badge_styles import rule_title
from apps.console.shared.paging import Pager
from apps.plans.filters import ROOT_MODULE, Filters
from apps.plans.models import Change, Comparison, Finding, Reviewed, Upload
from apps.plans.selectors import comparison_of

CARDS_PER_PAGE = 20
_LOSSES_NAMED = 3
_MOST_CHOICES = 200

SHOWN_AT_FIRST = 3


@dataclass(frozen=True)
class RuleFindings:
    rule: str
    level: str
    count: int
    on_changes: int
    first: list[Finding]

    @property
    def title(self) -> str:
        return rule_title(self.rule)

    @property
    def more(self) -> int:
        return self.count - len(self.first)


def findings_by_rule(owner: Reviewed) -> list[RuleFindings]:
    """Gravest first. A rule appears twice if some of its findings are exempted."""
    of_rule = partial(Window, partition_by=["rule", "level"])
    ranked = owner.findings.annotate(
        rank=of_rule(RowNumber(), order_by="pk"),
        count=of_rule(Count("pk")),
        on_changes=of_rule(Count("pk", filter=Q(is_on_change=True))),
    )
    groups: dict[tuple[str, str, int, int], list[Finding]] = {}
    for each in ranked.filter(rank__lte=SHOWN_AT_FIRST):
        groups.setdefault((each.rule, each.level, each.count, each.on_changes), []).append(each)
    return [RuleFindings(*key, first) for key, first in groups.items()]


@dataclass(frozen=True)
class Section:
    pager: Pager[tuple[int, int, int, int]]
    cards: list[Card]


@dataclass(frozen=True)
class Loss:
    style: badge_styles.BadgeStyle
    action: str
    addresses: list[str]
    more: int


@dataclass(frozen=True)
class Menu:
    name: str
    label: str
    chosen: str
    choices: dict[str, str]


class Diff:
    # Set where several diffs share a page. Their links then lead to their own pages.
    id_prefix = ""
    cards_per_page = CARDS_PER_PAGE

    def __init__(self, owner: Reviewed, query: QueryDict) -> None:
        self.owner, self._query = owner, query
        self.filters = Filters.parse(query)
        self.path = reverse("upload" if isinstance(owner, Upload) else "run", args=[owner.pk])

    # What nobody may miss, whatever the filters

    @property
    def tally(self) -> list[tuple[str, badge_styles.BadgeStyle, int]]:
        return [
            (name, style, n)
            for name, style in badge_styles.ACTIONS.items()
            if (n := self._count(name))
        ]

    @property
    def losses(self) -> list[Loss]:
        return [self._loss(action) for action in ("delete", "replace") if self._count(action)]

    @cached_property
    def rules(self) -> list[RuleFindings]:
        return findings_by_rule(self.owner)

    @cached_property
    def comparison(self) -> Comparison | None:
        return None if isinstance(self.owner, Upload) else comparison_of(self.owner)

    # The filters

    @property
    def matching(self) -> QuerySet[Change]:
        return self.owner.changes.filter(self.filters.condition)

    @property
    def filter_query(self) -> str:
        return urlencode(self.filters.chosen)

    @property
    def total(self) -> int:
        return self._census["section"].total()

    @property
    def hidden(self) -> int:
        return self.total - self.matching.count()

    @property
    def menus(self) -> list[Menu]:
        modules = {name or ROOT_MODULE: name or "The root module" for name in self._used("module")}
        menus = {
            "action": {name: style.word for name, style, _ in self.tally},
            "module": modules,
            "type": {name: name for name in self._used("type") if name},
            "finding": {each.rule: each.title for each in self.rules if each.on_changes},
        }
        return [self._menu(name, choices) for name, choices in menus.items()]

    # The changes

    def resources(self) -> Section | None:
        return self._section(Change.Section.RESOURCE)

    def outputs(self) -> Section | None:
        return self._section(Change.Section.OUTPUT)

    def drift(self) -> Section | None:
        return self._section(Change.Section.DRIFT)

    def _section(self, section: Change.Section) -> Section | None:
        if not self._census["section"][section]:
            return None
        grouped = self.matching.filter(section=section).values("card").order_by("card")
        counted = grouped.annotate(
            first=Min("position"),
            size=Count("pk"),
            differing=Count("pk", filter=~Q(since_previous="")),
        )
        folds = counted.values_list("card", "first", "size", "differing")
        paginator = Paginator(folds, self.cards_per_page)
        if not self.filters.chosen:  # The census has counted them, which saves a pass.
            paginator.count = self._census["cards"][section]
        page = paginator.get_page(self._query.get(section))
        pager = Pager(page, self._query, section, self.path, f"#{section}")
        return Section(pager, cards_of(self.owner, section, [Fold(*row) for row in page]))

    def _count(self, action: str) -> int:
        summary: dict[str, int] = self.owner.summary or {}
        return summary.get(action, 0)

    def _loss(self, action: str) -> Loss:
        lost = self.owner.changes.filter(Filters(action=action).condition)
        named = list(lost.values_list("address", flat=True)[:_LOSSES_NAMED])
        return Loss(badge_styles.ACTIONS[action], action, named, self._count(action) - len(named))

    @cached_property
    def _census(self) -> dict[str, Counter[str]]:
        """How often each section, module and type occurs, from one pass over the changes."""
        census = {column: Counter[str]() for column in ("section", "module", "type")}
        cards, leads_a_card = Counter[str](), Q(card=F("position"))
        grouped = self.owner.changes.values(*census)
        for row in grouped.annotate(count=Count("pk"), cards=Count("pk", filter=leads_a_card)):
            cards[row["section"]] += row["cards"]
            for column, counter in census.items():
                counter[row[column]] += row["count"]
        return {**census, "cards": cards}

    def _used(self, column: str) -> list[str]:
        """The commonest values. Any other can still be searched for, or named in the address."""
        return sorted(value for value, _ in self._census[column].most_common(_MOST_CHOICES))

    def _menu(self, name: str, choices: dict[str, str]) -> Menu:
        chosen = self.filters.chosen.get(name, "")
        if chosen:
            choices.setdefault(chosen, chosen)
        return Menu(name, name.capitalize(), chosen, choices)
