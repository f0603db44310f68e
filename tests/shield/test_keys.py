import pytest

from coatcheck.errors import CoatcheckError
from coatcheck.shield.keys import CannotOpen, MasterKeys, generate_key
from coatcheck.shield.log_safe import quotable


def test_sealed_bytes_open_only_with_their_key_and_context():
    keys = MasterKeys(generate_key())
    sealed = keys.seal(b"Ilka Brandvold", "here")
    assert b"Ilka" not in sealed
    assert keys.open(sealed, "here") == b"Ilka Brandvold"
    for attempt in (
        lambda: keys.open(sealed, "there"),
        lambda: keys.open(sealed[:-1], "here"),
        lambda: MasterKeys(generate_key()).open(sealed, "here"),
    ):
        with pytest.raises(CannotOpen):
            attempt()


def test_the_first_key_seals_and_any_opens():
    old, new = generate_key(), generate_key()
    both = MasterKeys(f"{new},{old}")
    assert both.open(MasterKeys(old).seal(b"x", ""), "") == b"x"
    assert MasterKeys(new).open(both.seal(b"x", ""), "") == b"x"


@pytest.mark.parametrize("key", ["hunter2", " ", "QUJD", "ü" * 44])
def test_a_weak_key_is_refused_without_being_quoted(key):
    with pytest.raises(
        CoatcheckError, match=r"^master_key: should be 32 bytes in base64, as `coatcheck keygen` prints it$"
    ):
        MasterKeys(key)


@pytest.mark.parametrize("id", ["r-1", "41827364-5091-8272-a3fe-0c9d1b7e55aa", "billing/2027/17", "INC0012345"])
def test_an_ordinary_id_is_quoted(id):
    assert quotable(id) == id


@pytest.mark.parametrize(
    "id",
    [
        "ilka@example.org",
        "Ilka Brandvold",
        "r-Ilka-Brandvold",
        "4111111111111111",
        "219-09-9999",
        "10.1.2.3",
        "ip_10_24_8_117",
    ],
)
def test_a_personal_id_is_not(id):
    assert quotable(id).startswith("~")
