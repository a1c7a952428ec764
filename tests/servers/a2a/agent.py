"""An A2A agent: JSON-RPC of versions 1.0 and 0.3 on $PORT, and gRPC on the next port."""

import asyncio
import os

import brain
import grpc
import uvicorn
from a2a.helpers import get_message_text, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Role, a2a_pb2_grpc
from starlette.applications import Starlette

PORT = int(os.environ["PORT"])


class Returns(AgentExecutor):
    async def execute(self, context, queue):
        if not (task := context.current_task):
            task = new_task_from_user_message(context.message)
            await queue.enqueue_event(task)
        updater = TaskUpdater(queue, task.id, task.context_id)
        texts = [get_message_text(said) for said in task.history if said.role == Role.ROLE_USER]
        texts.append(context.get_user_input())
        await updater.start_work()
        await asyncio.sleep(0.01)
        parts = [new_text_part(text := brain.answer(texts))]
        if brain.must_fail(texts):
            await updater.failed(updater.new_agent_message([new_text_part("The model is down.")]))
        elif text.startswith("Return opened"):
            await updater.add_artifact(parts)
            await updater.complete()
        else:
            await updater.requires_input(updater.new_agent_message(parts))

    async def cancel(self, context, queue):
        raise NotImplementedError


async def main():
    card = AgentCard(name="returns", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Returns(), InMemoryTaskStore(), card)
    server = grpc.aio.server()
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), server)
    server.add_insecure_port(f"127.0.0.1:{PORT + 1}")
    await server.start()
    app = Starlette(routes=create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True))
    await uvicorn.Server(uvicorn.Config(app, "127.0.0.1", PORT, log_level="warning")).serve()


asyncio.run(main())
