CHECKED = """
check "state" {
  data "terraform_remote_state" "other" {
    backend = "local"
    config  = { path = "other.tfstate" }
  }
  assert {
    condition     = data.terraform_remote_state.other.outputs.up
    error_message = "It is down."
  }
}
"""
STATE = '{"version": 4, "serial": 1, "outputs": {"up": {"value": false, "type": "bool"}}}'


def test_a_check_with_a_data_source_is_no_change_and_its_failure_shows(project):
    project.write(CHECKED)
    project.write(STATE, "other.tfstate")
    answer = project.tfops("plan")
    assert (answer["has_changes"], answer["changes"]) == (False, [])
    assert [each["rule"] for each in answer["findings"]] == ["check-failed"]
