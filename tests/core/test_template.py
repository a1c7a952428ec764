from uuid import RFC_4122, UUID

from loadeval.core.conversation import Conversation
from loadeval.core.template import Placeholders


def test_each_uuid_is_new_and_the_standard_library_reads_it_as_a_random_one():
    fill, conversation = Placeholders().text("{uuid}", "here"), Conversation("", 0, 0, "")
    texts = {fill(conversation) for _ in range(500)}
    assert len(texts) == 500
    for text in texts:
        read = UUID(text)
        assert (str(read), read.version, read.variant) == (text, 4, RFC_4122)
