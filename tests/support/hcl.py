"""Small configurations that several tests share."""

ONE_RESOURCE = 'resource "terraform_data" "one" { input = "%s" }\n'


def shell_resource(name, command, after=None):
    depends_on = f"depends_on = [terraform_data.{after}]" if after else ""
    return f"""
resource "terraform_data" "{name}" {{
  {depends_on}
  provisioner "local-exec" {{
    command = <<-SHELL
      {command}
    SHELL
  }}
}}
"""


def counted(slug):
    """Appends a line to /cloud/SLUG each time that it is really applied."""
    return shell_resource("counted", f"echo ran >> /cloud/{slug}")


def paused(slug):
    """Makes `first`, then waits inside `second` until /cloud/SLUG.go exists."""
    wait = f"touch /cloud/{slug}.started; until [ -e /cloud/{slug}.go ]; do sleep 0.1; done"
    return shell_resource("first", f"echo ran >> /cloud/{slug}") + shell_resource(
        "second", wait, after="first"
    )


def at_plan(script):
    """Runs a shell script while planning. What it prints, as JSON, is the output `found`."""
    return {
        "probe.sh": script,
        "probe.tf": """
data "external" "probe" { program = ["sh", "probe.sh"] }
output "found" { value = data.external.probe.result }
""",
    }
