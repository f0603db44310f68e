import pytest

from coatcheck.imports.directory.names import name_in, names_among


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Mary Jones (née Quillfeather)", ["Mary Jones", "Mary Quillfeather"]),
        ("Berg, Ilka (geb. Lund)", ["Ilka Berg", "Ilka Lund"]),
        ("Wei Wang (王伟)", ["Wei Wang", "王伟"]),
        ("Ilka Berg (IT)", ["Ilka Berg"]),
    ],
)
def test_another_name_in_brackets_is_an_alias(cell, names):
    assert list(map(name_in, names_among([cell], cell)[0])) == names
