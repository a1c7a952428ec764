"""The `target` keys of `kind: grpc`."""

import re
from typing import Annotated

from msgspec import Meta

from loadeval.scenario.base import Name, Role
from loadeval.scenario.chat import WebSocketTarget


class GrpcTarget(WebSocketTarget, tag="grpc", kw_only=True):
    """A stream's messages make up turns by the same keys as a WebSocket's frames."""

    file_keys = (*WebSocketTarget.file_keys, "proto")

    # This is `package.Service/Method`. The path of a URL, such as a suite's, says the same.
    method: Annotated[str, Meta(pattern=r"^[\w./]*$"), Role.NAME] = ""
    # A .proto file or a descriptor set. With none, the server is asked by reflection.
    proto: Name | None = None
    # Whether a bidirectional method is called anew for each turn, and not once for a session.
    call_per_turn: bool = False

    def __post_init__(self) -> None:
        # gRPC is carried by HTTP, so logins, suites' URLs and the usual ports all work as there.
        self.url = re.sub("^grpc(s?)://", r"http\1://", self.url)
        super().__post_init__()
        unsupported = {
            "sign": self.sign,
            "client": self.client != "fast",
            "protocols": self.protocols,
            "max_connection_age": self.max_connection_age,
        }
        for key, is_given in unsupported.items():
            if is_given:
                raise ValueError(f"kind grpc does not take {key}")
        if not self.tls.verify:
            raise ValueError("gRPC always verifies a certificate; give its issuer as tls.ca")

    def check_pieces(self) -> None:
        """The end of a call may end a turn, which only the method's description can tell."""

    def schemes(self) -> tuple[str, ...]:
        return ("grpc", "grpcs", "http", "https")
