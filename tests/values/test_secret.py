import pytest

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret


@pytest.mark.parametrize("saved", [b" pw ", b" pw \n", b"\xef\xbb\xbf pw \r\n"])
def test_a_file_loses_its_line_end_and_nothing_else(tmp_path, saved):
    (tmp_path / "pw").write_bytes(saved)
    assert Secret(file=tmp_path / "pw").reveal() == " pw "


def test_what_is_missing_is_named_and_never_taken_as_empty(tmp_path, monkeypatch):
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    monkeypatch.setenv("PW", "")
    (tmp_path / "empty").write_text("\n")
    for secret, message in [
        (Secret(env="PW"), "variable PW is empty"),
        (Secret(file=tmp_path / "empty"), "empty is empty"),
        (Secret(file=tmp_path / "gone"), "can't read the file .*gone"),
        (Secret(credential="pw"), "LoadCredential"),
    ]:
        with pytest.raises(WhiteboxError, match=message):
            secret.reveal()


@pytest.mark.parametrize("fields", [{}, {"value": ""}, {"env": "A", "credential": "b"}])
def test_there_is_exactly_one_source(fields):
    with pytest.raises(WhiteboxError, match="just one of"):
        Secret(**fields)
