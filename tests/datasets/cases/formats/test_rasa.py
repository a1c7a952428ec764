"""Synonyms, roles and groups in Rasa's examples."""

from tests.datasets.helpers import cases_in, write


def nlu(*examples):
    return "nlu:\n- intent: go\n  examples: |\n" + "".join(f"    - {one}\n" for one in examples)


def values(cases):
    return [entity.value for case in cases for entity in case.entities]


def test_a_value_given_in_one_example_holds_for_every_example_that_gives_none(tmp_path):
    examples = "[nyc](city)", "[NYC](city:New York)", '[two]{"entity": "n", "value": 2}', "[Two](n)"
    path = write(tmp_path, "nlu.yml", nlu(*examples, "[NYC](city:NYC)"))
    assert values(cases_in(path)) == ["New York", "New York", 2, 2, "NYC"]


def test_roles_and_groups_join_the_label(tmp_path):
    marked = '[a]{"entity": "x", "role": "to"} [b]{"entity": "x", "role": "to", "group": 1} [c](x)'
    (case,) = cases_in(write(tmp_path, "nlu.yml", nlu(marked)))
    assert [entity.label for entity in case.entities] == ["x.to", "x.1.to", "x"]


def test_one_example_with_broken_markup_is_left_out_of_many(tmp_path):
    path = write(tmp_path, "nlu.yml", nlu(*["[a](x)"] * 10, "[b]{entity: x}"))
    assert values(cases_in(path)) == ["a"] * 10
