"""Turns JSON into one method's requests, and its responses into JSON."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor, MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.targets.kinds.grpc.schema import path_of


class Codec:
    """Fields keep the names of the .proto file, which a task's columns are likely to share."""

    def __init__(self, method: MethodDescriptor, keys_read: Collection[str], meter: Meter) -> None:
        """A field also goes by its name in camel case, where that is among `keys_read`."""
        self.path, self.streams_back = path_of(method), method.server_streaming
        self._meter, self._pool = meter, method.input_type.file.pool
        self._request = GetMessageClass(method.input_type)
        self._response = GetMessageClass(method.output_type)
        fields = list(_fields_within(method.output_type))
        self._aliases = {
            field.name: field.json_name
            for field in fields
            if field.json_name in keys_read and field.json_name != field.name
        }
        # What an enum, or a 64-bit number, reads as where the server did not set it.
        self.unset_texts = {"0", *(one.enum_type.values[0].name for one in fields if one.enum_type)}

    def encode(self, document: bytes) -> bytes:
        try:
            request = json_format.Parse(document, self._request(), descriptor_pool=self._pool)
        except json_format.ParseError as error:
            cause = " ".join(str(error).split())
            detail = phrase("error.misfit_request", method=self.path, detail=cause)
            raise TurnError("setup", detail) from None
        encoded = request.SerializePartialToString()
        self._meter.sent_bytes += len(encoded)
        return encoded

    def decode(self, response: bytes) -> bytes:
        self._meter.received_bytes += len(response)
        try:
            document = json_format.MessageToDict(
                self._response.FromString(response),
                # False, 0 and an empty list are answers, although protobuf never sends them.
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
                descriptor_pool=self._pool,
            )
        except (DecodeError, json_format.Error, TypeError, ValueError) as error:
            detail = phrase("error.not_response", method=self.path, detail=str(error))
            raise TurnError("bad_reply", detail) from None
        if self._aliases:
            self._add_aliases(document)
        return msgspec.json.encode(document)

    def _add_aliases(self, value: Any) -> None:
        if isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                self._add_aliases(inner)
        if isinstance(value, dict):
            for name in self._aliases.keys() & value.keys():
                value.setdefault(self._aliases[name], value[name])


def _fields_within(message: Descriptor) -> Iterator[FieldDescriptor]:
    messages = [message]
    for one in messages:
        for field in one.fields:
            yield field
            if field.message_type and field.message_type not in messages:
                messages.append(field.message_type)
