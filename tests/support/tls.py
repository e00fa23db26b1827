"""A certificate for loopback, and real nginx as a proxy that ends TLS."""

import grp
import os
import pwd
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.needs import require

NGINX = os.environ.get("TEST_NGINX") or shutil.which("nginx")
# Each request goes to the next replica.
_CONFIG = """
user {user} {group}; daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream replicas {{ {servers} }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {certificate}; ssl_certificate_key {key};
        location / {{
            proxy_pass http://replicas;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        }}
    }}
}}
"""


def certificate_in(folder):
    """The paths of the certificate and its key."""
    require(shutil.which("openssl"), "openssl")
    certificate, key = str(folder / "cert.pem"), str(folder / "key.pem")
    words = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*words.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def nginx(folder, port, replica_ports, certificate, key):
    require(NGINX, "nginx")
    servers = " ".join(f"server 127.0.0.1:{replica};" for replica in replica_ports)
    owner = {"user": pwd.getpwuid(os.getuid()).pw_name, "group": grp.getgrgid(os.getgid()).gr_name}
    (folder / "nginx.conf").write_text(
        _CONFIG.format(port=port, servers=servers, certificate=certificate, key=key, **owner)
    )
    with subprocess.Popen([NGINX, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]) as proxy:
        try:
            while not (folder / "nginx.pid").exists():  # it is written once the port is open
                assert proxy.poll() is None
                os.sched_yield()
            yield
        finally:
            proxy.terminate()
