"""An S3-compatible server on loopback."""

import subprocess
import sys
from contextlib import contextmanager

# In a process of its own, because deltalake holds the interpreter's lock while it waits.
# It takes one request at a time, which makes a conditional write as atomic as S3's own.
_SERVE = """
import logging
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = make_server("127.0.0.1", 0, DomainDispatcherApplication(create_backend_app))
print(server.server_port, flush=True)
server.serve_forever()
"""


@contextmanager
def s3_server():
    """Yields the environment that points a client at it."""
    with subprocess.Popen([sys.executable, "-c", _SERVE], stdout=subprocess.PIPE) as server:
        try:
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{int(server.stdout.readline())}",
                "AWS_ALLOW_HTTP": "true",
                "AWS_ACCESS_KEY_ID": "test",
                "AWS_SECRET_ACCESS_KEY": "FAKE1",
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()
