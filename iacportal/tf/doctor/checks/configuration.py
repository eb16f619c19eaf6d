"""The configuration's files and variables, and what the engine and tflint say about them."""

from iacportal.tf.doctor.case import Case, Verdict, quoted, skipped, warn_of
from iacportal.tf.doctor.facts import Step, Unknown
from iacportal.tf.doctor.report import Evidence
from iacportal.tf.doctor.tree import MAX_DEPTH, MAX_MODULES
from iacportal.tf.language.config import config_names


def files(case: Case) -> Verdict:
    tree = case.tree
    if not tree.root.files and not tree.root.unreadable:
        present = set(config_names(case.facts.folder.names("."), "tofu"))
        if present.difference(case.facts.generated_files):
            return Verdict("fail", "Terraform does not read .tofu files.", fix="Use OpenTofu.")
        fix = "Choose the folder that holds the root module's .tf, .tofu or .tf.json files."
        return Verdict("fail", "This folder has no configuration files.", fix=fix)
    gaps = [
        Evidence("The doctor cannot read all of this file.", name)
        for code in tree.all_code
        for name in code.unreadable
    ]
    gaps += [
        call.block.evidence(f"The files of {call.address} are not here.")
        for call in tree.calls
        if call.code is None
    ]
    if tree.is_cut_short:
        gaps.append(Evidence(f"Only {MAX_MODULES:,} modules and {MAX_DEPTH} levels are read."))
    if not gaps:
        return Verdict("pass", "Every configuration file was read.")
    summary = "Part of the configuration was not read, so the inventory and hygiene may miss it."
    return Verdict("note", summary, gaps, "Nothing to do if `init` and `validate` pass.")


def init(case: Case) -> Verdict:
    step = case.facts.init
    if not isinstance(step, Step):
        return _not_run(case, step, "`init`")
    if step.ok:
        return Verdict("pass", "`init` succeeds.", quoted(step.diagnostics))
    fix = "Correct the first error: nothing can be planned until `init` succeeds."
    return Verdict("fail", "`init` fails.", quoted(step.diagnostics), fix)


def fmt(case: Case) -> Verdict:
    step = case.facts.fmt
    if not isinstance(step, Step):
        return _not_run(case, step, "`fmt -check`")
    found = [each for each in step.diagnostics if each.file not in case.facts.generated_files]
    if step.ok or (step.diagnostics and not found):
        return Verdict("pass", "The files are formatted.")
    if not found or any(each.severity == "error" for each in found):
        fix = "Correct the syntax, then run `fmt`."
        return Verdict("warn", "`fmt` cannot read every file.", quoted(found), fix)
    engine = (case.facts.engine and case.facts.engine.name) or "terraform"
    fix = f"Run `{engine} fmt` and commit the result."
    return Verdict("warn", "Some files are not formatted.", quoted(found), fix)


def validate(case: Case) -> Verdict:
    step = case.facts.validate
    if not isinstance(step, Step):
        return _not_run(case, step, "`validate`")
    if not step.ok:
        fix = "Correct the errors, starting with the first."
        return Verdict("fail", "The configuration is not valid.", quoted(step.diagnostics), fix)
    return warn_of(
        quoted(step.diagnostics),
        clean="The configuration is valid.",
        found="The configuration is valid, with warnings.",
        fix="Deal with the warnings before an upgrade turns them into errors.",
    )


def tflint(case: Case) -> Verdict:
    step = case.facts.tflint
    if not isinstance(step, Step):
        return skipped(step, "tflint was not run")
    return warn_of(
        quoted(step.diagnostics),
        clean="tflint finds nothing.",
        found="tflint has remarks.",
        fix="Change each line, or put `# tflint-ignore: RULE` above one that is meant.",
    )


def variables(case: Case) -> Verdict:
    declared = case.tree.root_module.variables
    return warn_of(
        (
            Evidence(f"var.{name} has no value.", declared[name].file, declared[name].line)
            for name in case.tree.variables_without_value
        ),
        clean="No variable lacks a value.",
        found="Some variables have neither a value nor a default, so a plan cannot start.",
        fix="Set each one as a variable or in a var file, or give it a default.",
    )


def _not_run(case: Case, step: Unknown | None, command: str) -> Verdict:
    return skipped(step, f"{command} was not run" if case.facts.engine else "there is no engine")
