"""`tfops remote output`: a stack's outputs, as the portal last read them."""

from itertools import count

from msgspec import Struct

from iacportal.tf.formats import output_text
from iacportal.tf.formats.jsontext import Json
from iacportal.tfops.outcome import Failure, Reply, tell
from iacportal.tfops.remote.client import Client, stack_path

PER_PAGE = 1000


class _Output(Struct):
    name: str
    sensitive: bool
    value: Json
    type: Json = None


def run_remote_output(stack: str, name: str | None, *, as_json: bool, raw: bool) -> Reply:
    outputs = _outputs(stack)
    if name is not None:
        text = _one(_named(outputs, name, stack), as_json=as_json, raw=raw)
    elif as_json:
        described = {each.name: _described(each) for each in outputs}
        text = f"{output_text.as_json(described, indent=2)}\n"
    else:
        text = "".join(f"{each.name} = {_shown(each)}\n" for each in outputs)
        if not outputs:
            tell(f"{stack} has no outputs. They appear once it has been applied.")
    return Reply(verbatim=text.encode())


def _outputs(stack: str) -> list[_Output]:
    client, path = Client(), f"{stack_path(stack)}/outputs"
    found: list[_Output] = []
    for page in count(1):
        found += client.call("GET", path, list[_Output], query={"page": page, "per_page": PER_PAGE})
        if len(found) < page * PER_PAGE:
            break
    # A database has an order of its own.
    return sorted(found, key=lambda each: each.name)


def _named(outputs: list[_Output], name: str, stack: str) -> _Output:
    if (output := next((each for each in outputs if each.name == name), None)) is None:
        raise Failure(
            f"{stack} has no output {name!r}.",
            f"`tfops remote output {stack}` lists them. A new one appears once it is applied.",
        )
    if output.sensitive:
        raise Failure(
            f"The output {name!r} is sensitive, and the portal never gives such a value out.",
            "Read it where it is kept, such as in your secret store.",
        )
    return output


def _one(output: _Output, *, as_json: bool, raw: bool) -> str:
    if not raw:
        return f"{output_text.as_json(output.value) if as_json else _shown(output)}\n"
    if output.value is None or isinstance(output.value, list | dict):
        raise Failure(
            f"--raw prints only strings, numbers and booleans, and {output.name!r} is not one.",
            "Use --json.",
        )
    return output.value if isinstance(output.value, str) else output_text.as_json(output.value)


def _shown(output: _Output) -> str:
    return "<sensitive>" if output.sensitive else output_text.as_hcl(output.value, output.type)


def _described(output: _Output) -> dict[str, Json]:
    if output.sensitive:
        return {"sensitive": True}
    return {"sensitive": False, "type": output.type, "value": output.value}
