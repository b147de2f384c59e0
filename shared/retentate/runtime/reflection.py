"""gRPC reflection, in both its versions. Python's library has only v1alpha, whose messages are the same."""

from collections.abc import Sequence

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_reflection.v1alpha import reflection, reflection_pb2

_ALPHA, _STABLE = "grpc.reflection.v1alpha", "grpc.reflection.v1"


def _describe_stable() -> None:
    """Lets a client describe the service that it finds listed."""
    file = descriptor_pb2.FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb)
    file.name, file.package = "grpc/reflection/v1/reflection.proto", _STABLE
    for field in (
        field for message in file.message_type for field in message.field if field.type_name
    ):
        field.type_name = field.type_name.replace(_ALPHA, _STABLE)
    (method,) = file.service[0].method
    method.input_type = method.input_type.replace(_ALPHA, _STABLE)
    method.output_type = method.output_type.replace(_ALPHA, _STABLE)
    descriptor_pool.Default().AddSerializedFile(file.SerializeToString())


def add_reflection(server: grpc.Server, apis: Sequence[str]) -> None:
    _describe_stable()
    names = [f"{package}.ServerReflection" for package in (_ALPHA, _STABLE)]
    handler = grpc.stream_stream_rpc_method_handler(
        reflection.ReflectionServicer([*apis, *names]).ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    server.add_generic_rpc_handlers(
        [
            grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": handler})
            for name in names
        ]
    )
