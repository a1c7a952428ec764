"""Where a conversation first went wrong, for its transcript to show."""

from msgspec import Struct


class Mistake(Struct, gc=False):
    """Its values are held as they are, since only the few that are kept are ever worded.

    A phrase is loadeval's own description. Anything else is from the data or the target.
    """

    expected: object
    got: object
    about: object = ""  # This names the slot or the part of the reply.
    turn: int = -1  # This is an index of the conversation's messages.
