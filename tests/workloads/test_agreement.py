"""A reply that is right in a dialogue is right in a suite, and the other way round."""

from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from loadeval.core.case import Case, Entity
from loadeval.core.conversation import Conversation, Reply
from loadeval.scenario.root import from_plain
from loadeval.workloads.factory import make_workloads

seeded = settings(derandomize=True, deadline=None)
VALUE = st.sampled_from(["4", "none", "New York", "北京", "caf"])
HEARD = st.sampled_from(
    [4, 4.0, "4.5", None, "", "None", "new  york", "NYC", "北 京", "café", "caf"]
)


def workloads(value, function, case, **dialogues):
    """A dialogue whose one pair is `city: value`, and a suite of the one case."""
    scenario = from_plain(
        {
            "target": {"kind": "demo"},
            "dialogues": {"tasks": "", **dialogues},
            "suites": [{"name": "s", "function": function, "data": ""}],
            "synonyms": {"new york": ["nyc"]},
        }
    )
    data = SimpleNamespace(slots=["city"], tasks=[{"city": value}], cases={"s": [case]}, log=None)
    made = make_workloads(scenario, data)
    assert [workload.name for workload in made] == list(scenario.weights)
    return made


def first_turn(workload, reply):
    """The conversation after one turn, and the message that would come next."""
    conversation = Conversation(workload.name, 0, 0, "")
    script = workload.script(conversation)
    conversation.messages.append(next(script))
    conversation.replies.append(reply)
    return conversation, script.send(reply)


def is_right(workload, reply):
    return bool(workload.judge(first_turn(workload, reply)[0]))


@seeded
@given(VALUE, HEARD | st.lists(HEARD, max_size=2), st.sampled_from(["city", "City", " ｃity"]))
def test_on_the_value_of_a_slot_or_an_entity(value, heard, slot):
    reply = Reply(slots={slot: heard}, entities=[Entity(slot, heard)], done=True)
    dialogues, slots = workloads(value, "multi_turn", Case("x", slots={"city": value}))
    _, entities = workloads(value, "entities", Case("x", entities=[Entity("city", value)]))
    assert is_right(dialogues, reply) == is_right(slots, reply) == is_right(entities, reply)


@seeded
@given(VALUE, HEARD, st.sampled_from(["", " ", "_", "x", "2", "去", "."]))
def test_on_the_words_in_a_text(value, heard, edge):
    reply = Reply(text=f"book {edge}{heard}{edge}?")
    rules = [{"when": "book", "confirm": "yes"}]
    dialogues, suite = workloads(value, "generation", Case("x", contains=value), rules=rules)
    assert (first_turn(dialogues, reply)[1].text == "yes") == is_right(suite, reply)
