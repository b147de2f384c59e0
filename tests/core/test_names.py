import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentate.core.addresses import Address
from retentate.core.errors import InputError
from retentate.core.names import Reference, checked_name, find_column, name_from_file


@pytest.mark.parametrize("text", ["../x", "a/b", "a\\b", "", ".", "a\nb", "a@0", "a@x", "x" * 101])
def test_bad_references_are_refused(text):
    with pytest.raises(InputError):
        Reference.parse(text)


@given(st.text())
def test_any_file_name_gives_a_valid_name(file_name):
    name = name_from_file(file_name)
    assert checked_name(name) == name


def test_columns_match_loosely_but_never_ambiguously():
    columns = ["Weight [g]", "P (bar)", "P (psi)", "t", "T"]
    assert find_column(" weight ", columns, "f") == "Weight [g]"
    assert find_column("T", columns, "f") == "T"
    assert find_column("p (PSI)", columns, "f") == "P (psi)"
    with pytest.raises(InputError, match="could mean"):
        find_column("P", columns, "f")
    with pytest.raises(InputError, match=r"Did you mean 'Weight \[g\]'"):
        find_column("Wieght", columns, "f")


@pytest.mark.parametrize(
    ("text", "encrypted"),
    [
        ("127.0.0.1:1", False),
        ("[::1]:1", False),
        ("lab.example:1", True),
        ("grpc://a.example:1", False),
    ],
)
def test_only_loopback_is_unencrypted_by_default(text, encrypted):
    assert Address.parse(text, "X").encrypted is encrypted
