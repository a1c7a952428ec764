"""The returns assistant on the Bot Framework, which posts its replies to the `serviceUrl`."""

import os
from collections import defaultdict
from types import SimpleNamespace

import brain
from aiohttp import web
from botbuilder.core import ActivityHandler
from botbuilder.integration.aiohttp import CloudAdapter, ConfigurationBotFrameworkAuthentication
from botbuilder.schema import Activity

NO_LOGIN = SimpleNamespace(APP_ID="", APP_PASSWORD="", APP_TENANTID="", APP_TYPE="MultiTenant")
adapter = CloudAdapter(ConfigurationBotFrameworkAuthentication(NO_LOGIN))
heard = defaultdict(list)


class Bot(ActivityHandler):
    async def on_message_activity(self, turn):
        texts = heard[turn.activity.conversation.id]
        texts.append(turn.activity.text)
        await turn.send_activity(Activity(type="typing"))
        await turn.send_activity("One moment.")
        if brain.must_fail(texts):
            raise RuntimeError("planted failure")
        await turn.send_activity(brain.answer(texts))


async def messages(request):
    await adapter.process_activity("", Activity().deserialize(await request.json()), Bot().on_turn)
    return web.Response(status=201)


application = web.Application()
application.router.add_post("/api/messages", messages)
web.run_app(application, host="127.0.0.1", port=int(os.environ["PORT"]))
