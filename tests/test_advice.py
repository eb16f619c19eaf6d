"""What the product's messages name exists, and each way that it ends a run has a diagnosis."""

import ast
import re
from functools import cache
from pathlib import Path

import click

from apps.githosts.commands import COMMAND as PULL_REQUEST_COMMENT
from iacportal.cli import main as iacportal
from iacportal.tf.diagnosis import diagnose
from iacportal.tf.diagnosis.causes import CAUSES, REFUSED, UNKNOWN
from iacportal.tf.diagnosis.model import Either
from iacportal.tfops.cli import tfops

ROOT = Path(__file__).parents[1]
TEMPLATES = ROOT / "templates"
# Their refusals are all shown as an operation that could not be done.
OF_OPERATIONS = ("rehearsal.py", "state_operation.py", "state_edits.py", "own_lock.py")


@cache
def modules():
    paths = (path for top in ("apps", "iacportal") for path in (ROOT / top).rglob("*.py"))
    return {path: ast.parse(path.read_text()) for path in paths if "migrations" not in path.parts}


def text_of(node, constants):
    """With an X for whatever is known only when it runs."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(text_of(part, constants) for part in parts)
        case ast.FormattedValue(value=value):
            return text_of(value, constants)
        case ast.Name(id=name) if name in constants:
            return text_of(constants[name], {})
    return "X"


def constants_of(module):
    assigned = (each for each in module.body if isinstance(each, ast.Assign))
    return {ast.unparse(each.targets[0]): each.value for each in assigned}


@cache
def everything_said():
    strings = (
        node.value
        for module in modules().values()
        for node in ast.walk(module)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    return "\n".join([*strings, *(path.read_text() for path in TEMPLATES.rglob("*.*"))])


def portal_steps():
    for cause in (*CAUSES, REFUSED, UNKNOWN):
        for step in cause.steps:
            yield step.portal if isinstance(step, Either) else step


def labels_in(template, pattern):
    return tuple(re.findall(pattern, (TEMPLATES / template).read_text()))


def test_every_page_and_tab_that_is_named_exists():
    menus = {
        "Settings": labels_in("stacks/settings/base.html", r'\.html".* label="(.+?)"'),
        "Admin": labels_in("shared/admin_base.html", r'\.html".* label="(.+?)"'),
    }
    named = re.findall(r"\b(Settings|Admin) → (.{1,30})", everything_said())
    assert {menu for menu, _ in named} == menus.keys()
    assert [page for menu, page in named if not page.startswith(menus[menu])] == []

    tabs = set(re.findall(r"\b(?:the|its|stack's) ([A-Z][a-z]+) tab\b", everything_said()))
    assert "State" in tabs
    assert tabs <= set(labels_in("cotton/stack_header.html", r"%}>(\w+)</a>"))


def test_every_button_that_a_step_quotes_exists():
    pages = "".join(path.read_text() for path in TEMPLATES.rglob("*.html"))
    quoted = re.findall("“(.+?)”", " ".join(portal_steps()))
    assert quoted
    assert [label for label in quoted if f"{label}</" not in pages] == []


def test_every_command_that_is_named_exists_with_its_options():
    named = re.findall(r"(?:`|<code>)(iacportal|tfops) ([\w =.-]+)", everything_said())
    assert len(named) > 20
    for program, line in named:
        if f"{program} {line}" == PULL_REQUEST_COMMENT:
            continue
        command, words = {"iacportal": iacportal, "tfops": tfops}[program], line.split()
        while isinstance(command, click.Group) and words and words[0][0] != "-":
            command = command.get_command(None, words.pop(0))
            assert command, f"{program} {line}"
        options = {"--help", *(flag for each in command.params for flag in each.opts)}
        assert {word for word in words if word.startswith("--")} <= options, f"{program} {line}"


def test_every_setting_that_is_named_is_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    sentences = (line for line in everything_said().splitlines() if line.count(" ") > 3)
    named = set(re.findall(r"IACPORTAL_\w*[A-Z]\b", " ".join(sentences)))
    assert len(named) > 20
    assert named - set(re.findall(r"IACPORTAL_\w+", manual)) == set()


def test_the_manual_lists_every_cause():
    listed = re.findall(r"`(\w+)`", (ROOT / "docs/using/runs.md").read_text())
    assert {cause.id for cause in (*CAUSES, REFUSED, UNKNOWN)} - set(listed) == set()


def test_a_step_that_an_operator_cannot_take_says_who_can():
    of_stack = re.compile(r"stack's (settings|variables)|Settings →|watched paths|secret variable")
    of_portal = re.compile(r"Admin →|IACPORTAL_|`iacportal |worker's log|workers'")
    steps = list(portal_steps())
    assert [s for s in steps if of_stack.search(s) and "administrator" not in s] == []
    assert [s for s in steps if of_portal.search(s) and "portal administrator" not in s] == []


def test_no_step_in_the_portal_needs_the_state_on_the_readers_machine():
    in_a_shell = re.compile(r"`tfops |`\{engine\} (force-unlock|state|login|untaint)|--timeout")
    assert [step for step in portal_steps() if in_a_shell.search(step)] == []


def test_every_failure_that_a_job_words_has_its_cause_or_says_what_to_do():
    messages = [
        text_of(call.args[0], constants_of(module))
        for path, module in modules().items()
        if "pipelines" in path.parts and path.name not in (*OF_OPERATIONS, "verify.py")
        for call in ast.walk(module)
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "JobFailed"
    ]
    # The others begin with, or only pass on, what another program said.
    own = [each for each in messages if not re.match("X|The engine could not X", each)]
    assert len(own) > 25
    causes = {each: diagnose([], each, where="portal").cause for each in own}
    assert [each for each, cause in causes.items() if cause == UNKNOWN.id] == []
    general = [each for each, cause in causes.items() if cause == REFUSED.id]
    assert [each for each in general if not re.search(r"\. [A-Z]", each)] == []
