"""Edge lists and tables as text, as people and programs write them."""

import gzip
import io

import numpy as np
import pytest

import gbcore as gb
from graphs import EDGES, edges_by_id

CLEAN = b"3,0\n1,0\n0,1\n2,1\n4,3\n0,2\n"


def saved_by_numpy():
    np.savetxt(text := io.BytesIO(), EDGES)
    return text.getvalue()


FORMS = {
    "comma": CLEAN,
    "semicolon": CLEAN.replace(b",", b";"),
    "tab": CLEAN.replace(b",", b"\t"),
    "spaces": b"  " + CLEAN.replace(b",", b"   ").replace(b"\n", b" \n "),
    "spaces and tabs": CLEAN.replace(b",", b" ", 1).replace(b",", b"\t"),
    "padded": CLEAN.replace(b",", b" , "),
    "header": b"src,dst\n" + CLEAN,
    "header with spaces": b"From Node\tTo Node\n" + CLEAN.replace(b",", b"\t"),
    "quoted": b'"node #1";"to, node"\n"' + CLEAN.replace(b",", b'";"').replace(b"\n", b'"\n"')[:-1],
    "comments": b"# a, b; c\n% caf\xe9\n3,0 # first\n  #x\n" + CLEAN[4:] + b"# end",
    "BOM and CRLF": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "bars": CLEAN.replace(b",", b"|"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "blank lines": b"\n \n,,\n" + CLEAN.replace(b"\n", b"\n\n") + b",\n\t\n",
    "no last newline": CLEAN[:-1],
    "trailing delimiters": CLEAN.replace(b"\n", b",,,\n"),
    "gzip": gzip.compress(b"\xef\xbb\xbfa,b\n" + CLEAN),
    "decimals": CLEAN.replace(b",", b".0,"),
    "savetxt": saved_by_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_graph(convert, form):
    dataset = convert(FORMS[form])
    assert edges_by_id(dataset) == EDGES
    assert (dataset.num_nodes, dataset.node_ids) == (5, None)


def test_options_settle_what_the_file_cannot(convert):
    assert edges_by_id(convert(CLEAN.replace(b",", b":"), delimiter=":")) == EDGES
    assert edges_by_id(convert(b"0,1\n" + CLEAN, header=True)) == EDGES
    assert edges_by_id(convert(CLEAN.decode().encode("utf-16"), encoding="utf-16")) == EDGES
    assert edges_by_id(convert(b"c 1 2\n" + CLEAN, comments="c")) == EDGES


def test_columns_pick_the_ends_and_a_weight(convert):
    text = b",to,from,w\n0,1,2,0.5\n1,0,1,3\n"
    for columns in (["from", "to", "w"], [3, 2, 4]):
        dataset = convert(text, columns=columns, add_reverse=True)
        assert edges_by_id(dataset) == [[2, 1], [1, 0], [1, 2], [0, 1]]
        assert dataset.edge_features["edge_weight"][:].tolist() == [0.5, 3, 0.5, 3]
    with pytest.warns(UserWarning, match="only column 1 and column 2"):
        assert edges_by_id(convert(b"1 2 {'a':1}\n0 1 {}\n")) == [[1, 2], [0, 1]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"1,x", "'x' is not a whole number"),
        (b"1,2.5", "'2.5' is not a whole number"),
        (b"1,1.000", "'1.000' is not a whole number"),
        (b"1,1.23457E+15", "is not a whole number"),
        (b"1,9223372036854775808", "is not a whole number"),
        (b"1,True", "'True' is not a whole number"),
        (b"#N/A,1", "'#N/A' is not a whole number"),
        (b"src,dst", "'src' is not a whole number"),
        (b"1", "the id in 'b' is missing"),
        (b",1", "the id in 'a' is missing"),
        (b"1,2,3", "it has 3 fields, but the first line has 2"),
        (b"1,2,,,5", "it has 5 fields"),
        (b'1,"2', "a quote is not closed"),
        (b"1,-2", "-2 is negative"),
        (b"1,5", "5 is outside the 5 nodes"),
        (b"1,\xff", "this is not utf-8 text"),
        (b"1,2\0003", "this is not utf-8 text"),
    ],
)
def test_a_bad_row_is_named_by_its_line(convert, tmp_path, row, message):
    with pytest.raises(gb.FileFormatError, match=r"edges\.txt, line 11: ") as error:
        convert(b"# note\na,b\n\n" + CLEAN + b"\n" + row + b"\n" + CLEAN, num_nodes=5)
    assert message in str(error.value)
    assert [path.name for path in tmp_path.iterdir()] == ["edges.txt"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (b"", {}, "has no edges"),
        (b"a,b\n", {}, "has no edges"),
        (b"1,x\n1,2\n", {}, "line 1: 'x' is not"),
        (b"1:2\n", {}, "--delimiter"),
        (b"id,a,b\n0,1,2\n", {}, "--columns"),
        (b"a,b\nc,d\n", {}, "line 2: .* pass --ids string"),
        (b"a,b\nc,d\n", {"ids": "string"}, "pass --header or --no-header"),
        (b"a,b;c\n", {"ids": "string", "header": False}, "pass --delimiter"),
        (b"a,b\n#tag,c\n", {"ids": "string", "header": False}, "line 2: .* --comments"),
        (b"a,b\nc,\n", {"ids": "string", "header": False}, "line 2: the id in column 2 is missing"),
        (b"1,123456789012\n", {}, "pass --ids sparse"),
        (b"%%MatrixMarket matrix array\n3 3 1\n1 2 1\n", {}, "Matrix Market"),
        (gzip.compress(CLEAN * 99)[:-9], {}, "truncated or damaged archive"),
        (CLEAN.decode().encode("utf-16"), {}, "--encoding"),
        (CLEAN, {"columns": ["a", "b"]}, "'a' does not pick one column"),
        (b"1;2;1,500\n", {"columns": [1, 2, 3]}, "line 1: '1,500' .* --decimal comma"),
    ],
)
def test_what_is_unclear_is_refused(convert, text, options, message):
    with pytest.raises(gb.Error, match=message):
        convert(text, **options)


def test_string_ids_stay_text(convert):
    names = ["007", "7", "NA", "Zoë Q", "a,b", "http://x/#y", "#tag", "=1+1", 'say "hi"']
    text = 'from,to\n007,7\nNA, Zoë Q \n"a,b",http://x/#y\n#tag,=1+1\n"say ""hi""",007\n'
    dataset = convert(text.encode(), ids="string", header=True, comments="")
    assert list(dataset.node_ids) == names
    assert edges_by_id(dataset) == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 0]]
    assert dataset.node_ids[np.array([2, 0])] == ["NA", "007"]
    assert dataset.find_nodes(["7", "#tag"]).tolist() == [1, 6]
    with pytest.raises(gb.IdError, match="no node has the id 'x'"):
        dataset.find_nodes(["x"])


@pytest.mark.parametrize("kind", ["sparse", "string"])
def test_mapped_ids_come_back(convert, rng, kind):
    ids = rng.choice(rng.integers(-(2**62), 2**62, 40), (150, 2))
    text = "".join(f"{u} {v}\n" for u, v in ids).encode()
    dataset = convert(text, ids=kind, header=False)
    known = [int(id_) for id_ in dataset.node_ids]
    assert known == list(dict.fromkeys(ids.reshape(-1).tolist()))
    assert np.array(known)[edges_by_id(dataset)].tolist() == ids.tolist()


def test_listed_nodes_line_up_with_features_and_splits(convert, tmp_path):
    (nodes := tmp_path / "nodes.csv").write_text("name,age\ncy,1\nal,2\nlone,3\nbo,4\n")
    (train := tmp_path / "train.csv").write_text("name\nbo\ncy\n")
    options = {"ids": "string", "header": True, "features": {"x": [10, 11, 12, 13]}}
    dataset = convert(b"a,b\nal,bo\nbo,cy\n", nodes=nodes, splits={"train": train}, **options)
    assert edges_by_id(dataset) == [[1, 3], [3, 0]]
    assert dataset.splits["train"].tolist() == [3, 0]
    with pytest.raises(gb.FileFormatError, match="line 3: 'di' is not listed"):
        convert(b"a,b\nal,bo\nbo,di\n", nodes=nodes, **options)
    with pytest.raises(gb.FileFormatError, match="row 2: 'al' is listed twice"):
        convert(b"a,b\nal,bo\n", nodes=["al", "bo", "al", "cy"], **options)
    with pytest.raises(gb.ArgumentError, match="such rows need --nodes"):
        convert(b"a,b\nal,bo\n", **options)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("label\n1\n0\n2\n", np.int64([1, 0, 2])),
        ("1;2\n3;4\n5;6.5\n", np.float32([[1, 2], [3, 4], [5, 6.5]])),
        ("a b\n1 nan\n-inf 1e3\n0 0\n", np.float32([[1, np.nan], [-np.inf, 1000], [0, 0]])),
        ("True\nFalse\nTrue\n", np.int64([1, 0, 1])),
        ("1,2\n3\n5,6\n", "line 2: column 2 is missing"),
        ("1\ncat\n2\n", "line 2: 'cat' is not a number"),
        ("0,1,2\n1,1,1\n5,2,2\n", np.int64([[0, 1, 2], [1, 1, 1], [5, 2, 2]])),
        (",a\n0,5\n1,5\n2,5\n", np.int64([5, 5, 5])),
        ("1\n2\n", "2 is outside the 2 nodes"),
    ],
)
def test_features_as_text(convert, tmp_path, text, wanted):
    (path := tmp_path / "x.csv").write_text(text)
    if isinstance(wanted, str):
        with pytest.raises(gb.FileFormatError, match=wanted):
            convert(b"0,2\n", features={"x": path})
    else:
        found = convert(b"0,2\n", features={"x": path}).features["x"][:]
        np.testing.assert_array_equal(found, wanted, strict=True)
