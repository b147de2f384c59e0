from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from retentate.core.errors import UnavailableError
from retentate.runtime.status import typed_errors


def test_a_download_that_the_server_cancels_can_be_tried_again():
    def download(request, context):
        yield b"the first chunk"
        context.cancel()

    methods = {"Download": grpc.unary_stream_rpc_method_handler(download)}
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("s", methods)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
    with channel, pytest.raises(UnavailableError), typed_errors():
        list(channel.unary_stream("/s/Download")(b"", timeout=60))
    server.stop(None)
