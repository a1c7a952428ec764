"""Finds a method's description, in a file or by asking the server."""

import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from grpc import StatusCode, aio
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from loadeval.core.errors import InputError, suggest

Metadata = tuple[tuple[str, str | bytes], ...]
# Servers offer one or both, and the two have the same messages.
_REFLECTION_VERSIONS = ("v1", "v1alpha")


def methods_in_file(path: Path) -> list[MethodDescriptor]:
    try:
        data = _compiled(path.resolve(strict=True)) if path.suffix == ".proto" else None
        return _methods(FileDescriptorSet.FromString(data or path.read_bytes()).file)
    except OSError as error:
        raise InputError(f"target.proto: cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise InputError(f"target.proto: {path} is no .proto file or descriptor set") from None


async def methods_by_reflection(channel: aio.Channel, metadata: Metadata) -> list[MethodDescriptor]:
    for version in _REFLECTION_VERSIONS:
        try:
            return _methods(await _Reflection(channel, version, metadata).files())
        except aio.AioRpcError as error:
            if error.code() is not StatusCode.UNIMPLEMENTED:
                raise
    raise InputError("the server offers no reflection; give its .proto file as target.proto")


def choose_method(methods: list[MethodDescriptor], written: str) -> MethodDescriptor:
    """The start of the name may be left out, for as long as only one method fits."""
    ending = "." + written.strip("/").replace("/", ".")
    fitting = [one for one in methods if not written or f".{one.full_name}".endswith(ending)]
    if len(fitting) == 1:
        return fitting[0]
    names = [path_of(one).removeprefix("/") for one in fitting or methods]
    if fitting:
        raise InputError(f"target.method: say which to call; {suggest('', names)}")
    raise InputError(f"target.method: there is no '{written}'; {suggest(written, names)}")


def path_of(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def _compiled(path: Path) -> bytes:
    """An import may start from any folder above the file, or name an installed package's file."""
    folders = [*path.parents, sysconfig.get_path("purelib")]
    with TemporaryDirectory() as scratch:
        output = Path(scratch, "descriptors")
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--include_imports"]
        command += [f"-o{output}", *(f"-I{folder}" for folder in folders), str(path)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise InputError(f"target.proto: {done.stderr.strip()}")
        return output.read_bytes()


def _methods(files: Iterable[FileDescriptorProto]) -> list[MethodDescriptor]:
    pool, waiting = DescriptorPool(), {file.name: file for file in files}
    methods: list[MethodDescriptor] = []

    def add_after_its_imports(name: str) -> None:
        if file := waiting.pop(name, None):
            for imported in file.dependency:
                add_after_its_imports(imported)
            added = pool.AddSerializedFile(file.SerializeToString())
            for service in added.services_by_name.values():
                if not service.full_name.startswith("grpc."):  # These are health and reflection.
                    methods.extend(service.methods)

    try:
        for name in list(waiting):
            add_after_its_imports(name)
    except TypeError as error:
        raise InputError(f"target: the service's description is not whole: {error}") from None
    return methods


class _Reflection:
    """The library's own client blocks, sends no metadata, and speaks only the older version."""

    def __init__(self, channel: aio.Channel, version: str, metadata: Metadata) -> None:
        self._metadata = metadata
        self._call = channel.unary_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
            ServerReflectionRequest.SerializeToString,
            ServerReflectionResponse.FromString,
        )

    async def files(self) -> Iterable[FileDescriptorProto]:
        files: dict[str, FileDescriptorProto] = {}
        listing = await self._ask(ServerReflectionRequest(list_services="*"))
        services = listing.list_services_response.service
        questions = [ServerReflectionRequest(file_containing_symbol=one.name) for one in services]
        for question in questions:
            if question.file_by_filename not in files:
                answer = (await self._ask(question)).file_descriptor_response
                for file in map(FileDescriptorProto.FromString, answer.file_descriptor_proto):
                    if files.setdefault(file.name, file) is file:
                        questions += (
                            ServerReflectionRequest(file_by_filename=name)
                            for name in file.dependency
                        )
        return files.values()

    async def _ask(self, question: ServerReflectionRequest) -> ServerReflectionResponse:
        answers = [answer async for answer in self._call(question, metadata=self._metadata)]
        return answers[0] if answers else ServerReflectionResponse()
