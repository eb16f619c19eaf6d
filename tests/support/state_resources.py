"""Resources as a state file holds them."""


def stored(resource_type, name="main", /, *, marks=(), **attributes):
    paths = [[{"type": "get_attr", "value": step} for step in path] for path in marks]
    instance = {"attributes": attributes, "sensitive_attributes": paths}
    return {"mode": "managed", "type": resource_type, "name": name, "instances": [instance]}
