"""Binds plain handler methods to gRPC: the token check, serialisation and statuses."""

import hmac
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import MethodDescriptor

from retentate.runtime.status import status_of

_HANDLER_FACTORIES: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


def route(api: str, handlers: Callable[[], Sequence[object]]) -> grpc.GenericRpcHandler:
    """Serves an API whose generated module is imported. `handlers` is called at each request."""
    methods = descriptor_pool.Default().FindServiceByName(api).methods
    return grpc.method_handlers_generic_handler(
        api, {method.name: _bind(method, handlers) for method in methods}
    )


def _bind(method: MethodDescriptor, handlers: Callable[[], Sequence[object]]) -> Any:
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()

    def call(request: Any, context: grpc.ServicerContext) -> Any:
        with _statuses(context):
            for handler in handlers():
                if hasattr(handler, name):
                    return getattr(handler, name)(request)
        return context.abort(grpc.StatusCode.UNIMPLEMENTED, f"{method.name} is not offered.")

    def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        replies = call(request, context)
        with _statuses(context):
            yield from replies

    return _HANDLER_FACTORIES[method.client_streaming, method.server_streaming](
        stream if method.server_streaming else call,
        message_factory.GetMessageClass(method.input_type).FromString,
        message_factory.GetMessageClass(method.output_type).SerializeToString,
    )


@contextmanager
def _statuses(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError:
        context.abort(grpc.StatusCode.CANCELLED, "The caller went away.")
    except Exception as error:
        context.abort(*status_of(error))


class TokenGuard(grpc.ServerInterceptor):
    """Refuses every call but health unless it carries the bearer token."""

    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        offered = dict(details.invocation_metadata).get("authorization", "")
        if details.method.startswith("/grpc.health.v1.Health/") or hmac.compare_digest(
            offered.encode(), self._expected
        ):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


def _refuse(requests: Any, context: grpc.ServicerContext) -> Any:
    context.abort(
        grpc.StatusCode.UNAUTHENTICATED, "The token is missing or wrong. Set RETENTATE_TOKEN."
    )
