"""A scripted model for the LiteLLM proxy."""

import brain
import litellm

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def user_texts(messages):
    contents = [message["content"] for message in messages if message["role"] == "user"]
    return [one if isinstance(one, str) else one[0]["text"] for one in contents]


class Scripted(litellm.CustomLLM):
    async def acompletion(self, *, messages, **_):
        message = {"role": "assistant", "content": brain.answer(user_texts(messages))}
        choices = [{"message": message, "finish_reason": "stop"}]
        return litellm.ModelResponse(model="returns", choices=choices, usage=USAGE)

    async def astreaming(self, *, messages, **_):
        texts = user_texts(messages)
        chunk = {"index": 0, "is_finished": False, "finish_reason": "", "usage": None}
        for number, piece in enumerate(brain.pieces(brain.answer(texts))):
            if number == 2 and brain.must_fail(texts):
                raise RuntimeError("model overloaded")
            yield chunk | {"text": piece}
        yield chunk | {"text": "", "is_finished": True, "finish_reason": "stop", "usage": USAGE}


scripted = Scripted()
