import logging
import socket
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.slack import NotifySlack

from prequent.errors import PrequentError
from prequent.monitor import status
from prequent.monitor.recalibration import recalibrate
from prequent.scheduler import channels
from prequent.scheduler.agenda import Agenda
from prequent.scheduler.config import Channel, Config
from prequent.scheduler.notifier import message

NEWS = message("alarm", ["a trial"], "Alarm: load", "It is too narrow.")
CONFIG = Config(notify=(Channel("HOOK"),))


@pytest.mark.both_databases
def test_an_alarm_is_retried_until_it_is_told_and_then_never_again(filled, clock, hook, tmp_path):
    hook.status = 503
    assert not Agenda(filled, CONFIG, tmp_path).notify()
    (waiting,) = status.status(filled).frame.filter(kind="channel")["detail"]
    assert "status 503" in waiting
    hook.status = 200
    for _ in range(2):
        clock.pass_(minutes=1)
        assert Agenda(filled, CONFIG, tmp_path).notify()
        recalibrate(filled, full=True)
    (told,) = (each for each in hook.received if each["title"] == "Alarm: load, brash: too narrow")
    assert told["id"] == told["headers"]["Idempotency-Key"]
    assert (told["event"], told["path"]) == ("alarm", "/path-s3cret?key=query-s3cret")
    assert len({each["id"] for each in hook.received}) == len(hook.received)
    assert status.notifications(filled).frame["sent_at"].null_count() == 0


def test_no_secret_reaches_the_log_or_the_store(filled, clock, hook, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    agenda, hook.status = Agenda(filled, CONFIG, tmp_path), 500
    assert not agenda.notify()
    hook.shutdown()
    hook.server_close()
    clock.pass_(hours=1)
    assert not agenda.notify()
    assert "could not be reached" in caplog.text
    assert "s3cret" not in caplog.text
    assert not any(b"s3cret" in file.read_bytes() for file in tmp_path.glob("*") if file.is_file())
    assert status.drop_notifications(filled, "HOOK")
    assert status.status(filled).frame.filter(kind="channel").is_empty()


@pytest.mark.parametrize(("url", "expected"), [("", "not set"), ("s3cret://x", "holds no URL")])
def test_a_channel_is_checked_at_start(workspace, tmp_path, monkeypatch, url, expected):
    monkeypatch.setenv("HOOK", url)
    with pytest.raises(PrequentError, match=expected) as caught:
        Agenda(workspace, CONFIG, tmp_path)
    assert "s3cret" not in str(caught.value)


def test_a_redirect_is_no_delivery(hook):
    hook.status = 302
    assert "status 302" in channels.send("HOOK", NEWS)


def test_slack(hook, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", hook.url)
    monkeypatch.setenv("SLACK", "slack://T000/B000/abc123")
    assert channels.send("SLACK", NEWS) is None
    (told,) = hook.received
    assert told["path"] == "/T000/B000/abc123"
    assert NEWS.id in str(told)
    assert NEWS.body in str(told)


def test_email(monkeypatch):
    letters = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            letters.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Mailbox(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
    server.start()
    monkeypatch.setenv("MAIL", f"mailto://127.0.0.1:{port}?from=us@example.org&to=you@example.org")
    try:
        assert channels.send("MAIL", NEWS) is None
    finally:
        server.stop()
    (letter,) = letters
    assert (letter["Subject"], letter["To"]) == (NEWS.title, "you@example.org")
    assert letter["X-Prequent-Id"] == NEWS.id
    assert NEWS.body in letter.get_body().get_content()
