"""`kind: grpc`: a connection for each user, and messages in protobuf's JSON form."""

from importlib.util import find_spec

from loadeval.core.errors import InputError

if not all(map(find_spec, ("grpc", "grpc_reflection", "grpc_tools"))):
    raise InputError("kind grpc needs grpcio: pip install 'loadeval[grpc]'")
