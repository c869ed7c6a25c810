import pytest

from canopy_spray import InputError
from canopy_spray.pruning_assessment.labels import read_labels, tree_key


@pytest.mark.parametrize(
    "text",
    [
        "tree,label\nA1,good\n7,bad\n",
        "\ufeffTree;Label\r\n;\r\na1 ; GOOD\r\n\r\n007;Bad\r\n;;\r\n",
        "tree,label\nA1,1\n7,0\nB2,\n",
        "tree;label\nA1;1,0\n7;\u22121\n",
        "sep=;\nBlock 4, June\n\nremarks;Pruning;Tree ID\nthin, tall;+1;A1\n;-1;7.0\n",
        'tree\tlabel\n"A1"\t"good"\nA1\tgood\n7\tbad',
        "A1,good\n7,bad\n",
    ],
)
def test_a_spreadsheets_ways_of_saving_read_alike(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.csv") == {"a1": True, "7": False}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"tree,label\nA1,good\nA2,so-so\n", "line 3 has the label 'so-so'"),
        (b"tree,label\nA1,0.5\n", "line 2 has the label"),
        (b"tree,label\nA1,good\na1,bad\n", "both good and bad"),
        (b"tree,label\nA1,1\nA2,0\nA3,-1\n", "both 0 and -1"),
        (b"tree,label\n,good\n", "no tree"),
        (b"tree,label,label\nA1,good,bad\n", "two columns"),
        (b"", "headed tree, label"),
        ("tree,label\nA1,good\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels.csv")


def test_a_folder_name_from_macos_matches_the_typed_name():
    assert tree_key("Poirie\u0301") == tree_key("POIRI\u00c9")


def test_row_and_tree_numbers_are_not_taken_for_one_decimal():
    assert len({tree_key(name) for name in ("1.1", "1.10", "11")}) == 3
