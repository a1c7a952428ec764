from loadeval.scenario.placeholders import columns_in, placeholders_in
from loadeval.scenario.root import from_plain

LOGIN = {"setup": [{"url": "/login", "capture": {"token": "token"}}]}


def scenario(**target):
    target = {"kind": "http", "url": "http://127.0.0.1:1"} | target
    return from_plain({"target": target, "dialogues": {"tasks": "t.csv"}, "accounts": LOGIN})


def test_placeholders_are_found_at_any_depth_and_escaped_ones_are_not():
    request = {"a": [{"b": "{text} {{marker}}"}, 5, None], "c": '{case.it\'s \\ "x"}'}
    found = scenario(request=request, headers={"Authorization": "{task.key}"})
    assert placeholders_in(found) == ["text", 'case.it\'s \\ "x"', "task.key"]
    assert columns_in(found, "case") == ['it\'s \\ "x"']
    assert not found.uses_marker


def test_a_captured_token_is_sent_as_a_bearer_unless_the_scenario_places_it():
    assert scenario().target.headers == {"Authorization": "Bearer {token}"}
    assert scenario(request={"key": "{token}"}).target.headers == {}
    assert scenario(headers={"authorization": "x"}).target.headers == {"authorization": "x"}
