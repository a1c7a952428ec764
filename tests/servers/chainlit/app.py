"""The returns assistant on Chainlit, which streams its replies over Socket.IO."""

import brain
import chainlit


@chainlit.on_message
async def answer(message):
    texts = [*chainlit.user_session.get("texts", []), message.content]
    chainlit.user_session.set("texts", texts)
    reply = chainlit.Message(content="")
    for piece in brain.pieces(brain.answer(texts)):
        await reply.stream_token(piece)
        if brain.must_fail(texts):
            raise RuntimeError("planted failure")
    await reply.send()
