import os
import shutil
from types import SimpleNamespace

import pytest

from support.projects import Project
from support.remote import free_ports, listens, running
from support.waiting import wait_until

NGINX = shutil.which("nginx") or "/usr/sbin/nginx"
TOKEN = "s3cret-t0ken"
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  log_format brief '$server_port $request_method $uri $status $http_authorization';
  access_log access.log brief;
  client_body_temp_path body; proxy_temp_path body; fastcgi_temp_path body;
  uwsgi_temp_path body; scgi_temp_path body;
  root files; dav_methods PUT; create_full_put_path on; client_max_body_size 256m;
  server {
    listen 127.0.0.1:PLAIN;
    listen 127.0.0.1:SECURE ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /private/ { if ($http_authorization != "Bearer TOKEN") { return 401; } }
    location /frozen/ { dav_methods off; }
    location ~ ^/away/(.*) { return 307 http://127.0.0.1:OTHER/open/$1; }
    location ~ ^/aside/(.*) { return 307 /private/$1; }
    location /circle/ { return 307 $uri; }
    location /broken/ { return 503 $http_authorization; }
  }
  server { listen 127.0.0.1:OTHER; }
}
"""


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    for program in (NGINX, "openssl"):
        if not shutil.which(program) and not os.environ.get("REQUIRE_TOOLS"):
            pytest.skip(f"{program} is not installed")
    here, (plain, secure, other) = Project(tmp_path_factory.mktemp("nginx")), free_ports(3)
    text = CONFIGURATION
    for name, value in {"PLAIN": plain, "SECURE": secure, "OTHER": other, "TOKEN": TOKEN}.items():
        text = text.replace(name, str(value))
    here.write("nginx.conf", text)
    here.call(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", "key.pem", "-out", "cert.pem"),
    )

    def requests():
        """Those since this was last called."""
        lines = (here / "access.log").read_text().splitlines()
        os.truncate(here / "access.log", 0)
        return [line.split(maxsplit=4) for line in lines]

    with running([NGINX, "-p", here.root, "-c", "nginx.conf", "-e", "stderr"], here / "log") as run:
        wait_until(lambda: listens(other) or run.poll() is not None)
        assert run.poll() is None, (here / "log").read_text()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{plain}",
            secure_url=f"https://127.0.0.1:{secure}",
            other_port=other,
            certificate=str(here / "cert.pem"),
            files=here / "files",
            token=TOKEN,
            requests=requests,
        )
