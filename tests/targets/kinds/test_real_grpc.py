"""The A2A SDK's own gRPC server, which offers no reflection."""

import subprocess

import pytest

from tests.targets.kinds.real import INSTALLED, framework, hold_returns

pytestmark = pytest.mark.slow

# The SDK ships its descriptions compiled, and no .proto file.
WRITE_DESCRIPTORS = """
import sys
from a2a.types import a2a_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet
found, files = FileDescriptorSet(), [a2a_pb2.DESCRIPTOR]
for file in files:
    file.CopyToProto(found.file.add())
    files += [imported for imported in file.dependencies if imported not in files]
sys.stdout.buffer.write(found.SerializeToString())
"""
REPLIES = {
    "SendMessage": {
        "session": "task.id",
        "text": "task.artifacts[-1].parts[0].text || task.status.message.parts[0].text",
        "error": "task.status.state == 'TASK_STATE_FAILED'",
    },
    "SendStreamingMessage": {
        "session": "task.id",
        "text": "(artifactUpdate.artifact || statusUpdate.status.message).parts[0].text",
        "error": "statusUpdate.status.state == 'TASK_STATE_FAILED'",
    },
}


@pytest.mark.parametrize("method", REPLIES)
def test_the_returns_dialogue_succeeds_and_a_failed_task_is_a_failed_turn(tmp_path, method):
    with framework("a2a", tmp_path, "python", "agent.py") as url:
        python = INSTALLED / "a2a" / "bin" / "python"
        descriptors = subprocess.check_output([python, "-c", WRITE_DESCRIPTORS])
        (tmp_path / "a2a.binpb").write_bytes(descriptors)
        message = {"message_id": "{uuid}", "task_id": "{session}", "role": "ROLE_USER"}
        target = {
            "kind": "grpc",
            "url": f"grpc://127.0.0.1:{int(url.rpartition(':')[2]) + 1}",
            "proto": "a2a.binpb",
            "method": method,
            "request": {"message": message | {"parts": [{"text": "{text}"}]}},
            "reply": REPLIES[method],
        }
        assert hold_returns(tmp_path, target)["dialogues"]["success_rate"] == 1
        (tmp_path / "out").rename(tmp_path / "healthy")
        summary = hold_returns(tmp_path, target, templates={"item": ["{item}, and fail"]})
    assert summary["dialogues"]["success_rate"] == 0
    assert summary["turns"]["errors"] == {"target_error": summary["dialogues"]["ended"]}
