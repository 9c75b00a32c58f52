import email
import email.policy
import socketserver
import sys
import threading

import pytest

from tests.support.statuses import alert_for
from whitebox_daemon.notifiers.apprise import Apprise
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mail = b"".join(iter(self.rfile.readline, b".\r\n"))
            self.wfile.write(b"250 ok\r\n")


def test_mail_keeps_markup_as_text_and_apprise_out_of_the_daemon():
    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=a@example.com&to=b@example.com"
        Apprise(Secret(url), 60).send(alert_for("<b>svd</b>"))
    mail = email.message_from_bytes(server.mail, policy=email.policy.default)
    assert mail["Subject"].endswith("will break its quota")
    assert mail.get_content_type() == "text/plain"
    assert "<b>svd</b> needs 33m." in mail.get_content()
    assert "apprise" not in sys.modules


def test_check_finds_a_service_that_apprise_lacks():
    with pytest.raises(WhiteboxError, match=r"^apprise slak://: Apprise doesn't accept this url"):
        Apprise(Secret("slak://token"), 60).check()
