"""Files that can be misread. Each gives what a clean one does, or names an option to settle it."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import numpy as np
import pytest

import gbcore as gb
from conftest import need_import_extra
from graphs import EDGES, edges_by_id

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.filterwarnings("ignore:only .* read", "ignore:.*(title|a header)")
PATH = [[0, 1], [1, 2]]
NAN = float("nan")


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Writes a file, in whose text " / " separates the lines."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="e.csv"):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n")
        return name

    return write


def same(store, wanted):
    np.testing.assert_array_equal(store[:], wanted, strict=True)


@pytest.mark.parametrize(
    ("text", "options", "wanted"),
    [
        ("id,label / 2,7 / 0,8 / 1,9", {}, np.int64([8, 9, 7])),
        ("label;Node ID / 7;2 / 8;0 / 9;1", {}, np.int64([8, 9, 7])),
        (",id,label / 5,2,7 / 3,0,8 / 4,1,9", {}, np.int64([8, 9, 7])),
        ("id,0,1 / 2,7,1 / 0,8,2 / 1,9,3", {}, np.int64([[8, 2], [9, 3], [7, 1]])),
        ("paper,label / 2,7 / 0,8 / 1,9", {"key": "paper"}, np.int64([8, 9, 7])),
        ("2 7 / 0 8 / 1 9", {"key": 1}, np.int64([8, 9, 7])),
        ("2 7 / 0 8 / 1 9", {"key": False}, np.int64([[2, 7], [0, 8], [1, 9]])),
        ("2,cat / 0,dog / 1,cat", {}, np.int64([1, 0, 0])),
        ("0 / 5 / 6 / 7", {"header": True}, np.int64([5, 6, 7])),
        ("0 / 5 / 6 / 7", {"num_nodes": 3}, np.int64([5, 6, 7])),
        ("0 / 5 / 6 / 7", {"header": {"y.csv": True}}, np.int64([5, 6, 7])),
        ("0 / 5 / 6 / 7", {"header": False}, np.int64([0, 5, 6, 7])),
        ("0 / 5 / 6", {}, np.int64([0, 5, 6])),
        ("0 / 5 / 6", {"header": True}, np.int64([0, 5, 6])),
        ("0,1 / 5,1 / 6,1 / 7,1", {"num_nodes": 3}, np.int64([[5, 1], [6, 1], [7, 1]])),
        ("5 / NA / 7", {}, np.float32([5, NAN, 7])),
        ("NA / NA / 7", {}, np.float32([NAN, NAN, 7])),
        ('y / 5 / "" / 7', {}, np.float32([5, NAN, 7])),
        ("5 /  / 7", {}, np.float32([5, NAN, 7])),
        ("5 / 6 / ", {}, np.float32([5, 6, NAN])),
        ("5 / 6 / 7 /  / ", {}, np.int64([5, 6, 7])),
        ("5 / -1 / 7", {"missing": ["-1"]}, np.float32([5, NAN, 7])),
        ("1,2 / , / 5,6", {}, np.float32([[1, 2], [NAN, NAN], [5, 6]])),
        ("1, / ,4 / 5,6", {}, np.float32([[1, NAN], [NAN, 4], [5, 6]])),
        ("1,3 / , / 3,4 / 5,6", {"num_nodes": 3}, np.int64([[1, 3], [3, 4], [5, 6]])),
        ("2019,2020 / 5,1 / 6,1 / 7,1", {"num_nodes": 3}, np.int64([[5, 1], [6, 1], [7, 1]])),
        ("1,2 / 6,1 / 7,1", {}, np.int64([[1, 2], [6, 1], [7, 1]])),
        ("Scores, / 5,1 / 5,1 / 7,1", {}, np.int64([[5, 1], [5, 1], [7, 1]])),
        ("7,2 / 8,0 / 9,1", {"key": 2}, np.int64([8, 9, 7])),
        ("1st / 2nd / 1st", {"dtypes": {"y": "class"}, "header": False}, np.int64([0, 1, 0])),
        (
            "id,t / 0,2/1/70 / 1,1/1/70 / 2,1/1/70",
            {"time_format": "%d/%m/%y"},
            np.int64([86400, 0, 0]),
        ),
        ("1700000001 / NA / 3", {}, np.float64([1700000001, NAN, 3])),
        ("1700000001,.5 / 2,1 / 2,1", {}, np.float64([[1700000001, 0.5], [2, 1], [2, 1]])),
        (f"{2**53 + 1} / 2 / +3", {}, np.int64([2**53 + 1, 2, 3])),
        ("a;b / 0,5;1 / 1,500;2 / 3;4", {}, np.float32([[0.5, 1], [1.5, 2], [3, 4]])),
        ("0,5 / 1,5 / 2", {"decimal": "comma"}, np.float32([0.5, 1.5, 2])),
        ("1 / 2 / 3", {"dtypes": {"y": "float16"}}, np.float16([1, 2, 3])),
        ("7 / 3+ / 7", {"dtypes": {"y": "class"}}, np.int64([0, 1, 0])),
        ("day / 1970-01-02 / 1969-12-31 / 1970-01-01", {}, np.int64([86400, -86400, 0])),
    ],
)
def test_each_row_reaches_its_node(convert, file, text, options, wanted):
    dataset = convert(file("0,1 / 1,2"), features={"y": file(text, "y.csv")}, **options)
    assert edges_by_id(dataset) == PATH
    same(dataset.features["y"], wanted)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("2,7 / 0,8 / 1,9", {}, "--key y.csv=1 or --key y.csv=none"),
        ("paper,y / 1,7 / 2,8 / 3,9", {}, "--key y.csv=1"),
        (",y / 2,7 / 0,8 / 1,9", {}, "line 2: .* --key y.csv=1"),
        ("", {}, "0 is outside the 0 nodes"),
        ("id / 2 / 0 / 1", {}, "has only a key"),
        ("0 / 5 / 6 / 7", {}, "--header-in y.csv or --no-header-in y.csv"),
        ('0 / 5 / "" / 7', {"num_nodes": 3}, "--header-in y.csv"),
        ("7,2 / 8,0 / 9,1", {}, "--key y.csv=2"),
        ("a,paper_id,b / 7,2,1 / 7,0,1 / 9,1,1", {}, "'paper_id' may hold ids"),
        ("2019,2020 / 5,1 / 6,1 / 7,1", {}, "--header-in y.csv"),
        ("id,y / 0,$5 / 1,$6 / 2,$7", {}, "line 2: .* is not a number"),
        ("id,y / 0,5kg / 1,6kg / 2,7kg", {}, "--dtype NAME=class"),
        ("id,y / 0,1/2/2020 / 1,2/2/2020 / 2,3/2/2020", {}, "--time-format"),
        ('id,y / 0,"[1, 2]" / 1,"[3, 4]" / 2,"[5, 6]"', {}, "is not a number"),
        ("1,3 / , / 3,4 / 5,6", {}, "empty lines.* --num-nodes"),
        ("id,y / 2,7 / 0,8 / 0,9 / 1,1 / 2,1", {}, r"line 4: 0 is listed twice \(2 rows in all\)"),
        ("id,y / 2,7 / 0,8", {}, "no row for 1 of the 3 nodes, of which the first is 1"),
        ("id,y / 2,7 / ,8 / ,9", {}, r"line 3: the id in 'id' is missing \(2 rows in all\)"),
        ("id,y / 2,7 / 5,8 / 1,9", {}, "line 3: 5 is outside the 3 nodes"),
        ("cat / NA / dog", {}, "line 2: 'NA' may be a class or a missing value"),
        ("y / DNF / 1 / 2", {"header": {"y.csv": False}}, "line 3: '1' is a number among names"),
        (f"{2**53 + 1} / NA / 3", {}, "line 1: .* would be rounded"),
        ("1 / 300 / 3", {"dtypes": {"y": "uint8"}}, "line 2: 300 does not fit"),
        ("1 / 1e6 / 3", {"dtypes": {"y": "float16"}}, "line 2: .* does not fit"),
        ("1 / 2 / 3", {"dtypes": {"z": "int8"}}, "dtype for 'z', but no such feature"),
        ("1 / 0x10 / 3", {}, "line 2: '0x10' is not a number"),
        ("a;b / 1.500;7 / 20;7 / 3;7", {}, "may separate thousands"),
        ("a;b / 0,5;7 / 1.500;7 / 3;7", {}, "line 3: '1.500' has a point"),
        ("1 / 2 / 3", {"header": {"other.csv": True}}, "other.csv, but does not apply"),
    ],
)
def test_doubtful_rows_are_refused(convert, file, text, options, message):
    with pytest.raises(gb.Error, match=message):
        convert(file("0,1 / 1,2"), features={"y": file(text, "y.csv")}, **options)


@pytest.mark.parametrize(
    ("text", "options", "codes"),
    [
        ("cat / dog / cat", {}, [0, 1, 0]),
        ("label / cat / dog / cat", {}, [0, 1, 0]),
        ("0 / cat / dog / cat", {}, [0, 1, 0]),
        ("animal / cat / dog / cat", {"header": True}, [0, 1, 0]),
        ("animal / cat / dog / cat", {"num_nodes": 3}, [0, 1, 0]),
        ("label / NA / cat / dog", {"missing": ["NA"]}, [-1, 0, 1]),
        ("id,y / 0,cat / 1, / 2,dog", {}, [0, -1, 1]),
    ],
)
def test_class_names_are_numbered_and_kept(convert, file, text, options, codes):
    dataset = convert(file("a,b / 0,1 / 1,2"), features={"y": file(text, "y.csv")}, **options)
    same(dataset.features["y"], np.int64(codes))
    assert dataset.classes == {"y": ["cat", "dog"]}


def test_slips_in_a_node_table_are_noticed(convert, file):
    options = {
        "nodes": file("ID,Part / 0,train / 1,TRAIN / 2,test", "n.csv"),
        "split_column": "part",
    }
    with pytest.warns(UserWarning, match="both 'train' and 'TRAIN'"):
        convert(file("0,1 / 1,2"), **options)
    with pytest.warns(UserWarning, match="both 'likes' and 'Likes'"):
        convert(file("0,likes,1 / 1,Likes,2", "triples.csv"), relation_column=2)
    with pytest.raises(gb.FileFormatError, match="line 5: 'Total' is not a whole number"):
        convert("e.csv", nodes=file("id,age / 0,1 / 1,2 / 2,3 / Total,6", "n.csv"))


def test_mapped_ids_in_a_column_without_a_name_are_noticed(convert, file):
    options = {
        "ids": "sparse",
        "nodes": [10, 20, 30],
        "features": {"y": file("30 7 / 10 8 / 20 9", "y.csv")},
    }
    with pytest.raises(gb.FileFormatError, match="may hold ids"):
        convert(file("10,20 / 20,30"), **options)
    same(convert("e.csv", key={"y.csv": 1}, **options).features["y"], np.int64([8, 9, 7]))


def test_the_header_flag_of_another_file_costs_no_edge(convert, file):
    options = {"header": True, "features": {"y": file("y / 1 / 2 / 3", "y.csv")}}
    with pytest.warns(UserWarning, match="without a header"):
        assert edges_by_id(convert(file("2,1 / 1,0 / 0,2"), **options)) == [[2, 1], [1, 0], [0, 2]]
    assert edges_by_id(convert(file("0,1 / 0,1 / 1,2"), **options)) == PATH
    with pytest.raises(gb.FileFormatError, match=r"--header-in e\.csv or --no-header-in e\.csv"):
        convert(file("0,1 / 1,2 / 2,0"), **options)
    options |= {"ids": "string", "nodes": file("id / a / b / c", "n.csv")}
    for text in ("a,b / b,c", "u,v / a,b / b,c"):
        assert edges_by_id(convert(file(text), **options)) == PATH


@pytest.mark.parametrize(
    "text",
    [
        "target,source / 1,0 / 2,1",
        "id,source,target / 7,0,1 / 8,1,2",
        "Unnamed: 0,src,dst / 0,0,1 / 1,1,2",
        ",a,b / 0,0,1 / 1,1,2",
        "edge_id,u,v / 7,0,1 / 8,1,2",
        "time\tTo Node\tFrom Node / 5\t1\t0 / 6\t2\t1",
        "target_gene,source_gene / 1,0 / 2,1",
        "block,toAddress,fromAddress / 5,1,0 / 6,2,1",
        "a,b,valid_from,valid_to / 0,1,5,6 / 1,2,5,6",
        "# FromNodeId ToNodeId / 0 1 / 1 2",
        "u,v,source / 0,1,web / 1,2,mail",
        "My graph / src,dst / 0,1 / 1,2",
        "My graph, of 2020, by hand /  / src;dst / 0;1 / 1;2",
        "Edges,, / ,, / src,dst,w / 0,1,5 / 1,2,5",
        "Edges / 0,1 / 1,2",
        "sep=; / src;dst / 0;1 / 1;2",
        "0|1 / 1|2",
        "0\t1 / #5\t5 / 1\t2\t# a remark",
        "src\tnote\tdst / 0\t#1\t1 / 1\tx\t2",
        "0;1;0,5 / 1;2;1,5",
        'a,b,note / 0,1,"see #1" / 1,2,"one / # two / 3,4"',
        'a,b,note / 0,1,5" disk / 1,2,x',
        "0 1 {'w': 1, 't': 2} / 1 2 {}",
        '{"target": 1, "source": 0} / {"source": 1, "target": 2}',
        '[{"target": 1, "source": 0}, {"source": 1, "target": 2}]',
    ],
)
def test_the_ends_are_found(convert, file, text):
    assert edges_by_id(convert(file(text))) == PATH


def test_networkx_with_names(convert, file):
    dataset = convert(file("a b {'w': 1, 't': 2} / b c {'w': 3}"), ids="string")
    assert (edges_by_id(dataset), list(dataset.node_ids)) == (PATH, ["a", "b", "c"])


COUNTED = "3 0 / 1 0 / 0 1 / 2 1 / 4 3 / 0 2"


@pytest.mark.parametrize(
    ("text", "message", "options", "wanted"),
    [
        (f"5 6 / {COUNTED}", "counts of nodes and edges", {"header": True}, EDGES),
        (f"6 5 / {COUNTED}", "counts of nodes and edges", {"skip_lines": 1}, EDGES),
        (f"5 5 6 / {COUNTED}", "counts", {"header": {"e.csv": True}}, EDGES),
        (f"5 / {COUNTED}", "--skip-lines", {"skip_lines": 1}, EDGES),
        ("3 1 0 2 4 0 / 0 0 1 1 3 2", "--layout columns", {"layout": "columns"}, EDGES),
        ("0,1,5 / 1,2,7", "--layout rows", {"layout": "rows"}, PATH),
        ("0 1 0 / 0 0 1 / 0 0 0", "--layout matrix", {"layout": "matrix"}, PATH),
        (",a,b,c / a,0,1,0 / b,0,0,1 / c,0,0,0", "--layout matrix", {"layout": "matrix"}, PATH),
        ("a,b,c / 0,1,0 / 0,0,1 / 0,0,0", "--layout matrix", {"layout": "matrix"}, PATH),
        ("# target source / 1 0 / 2 1", "--columns", {"columns": [2, 1]}, PATH),
        ("3 3 2 / 0 1 0.5 / 1 2 0.5", "counts", {"skip_lines": 1, "layout": "rows"}, PATH),
        ("id,a,b / 5,0,1 / 6,1,2", "--columns", {"columns": ["a", "b"]}, PATH),
        ("target,a / 1,0 / 2,1", "--columns", {"columns": [2, 1]}, PATH),
        ("u,v,from,to / 0,1,5,6 / 1,2,5,6", "--columns", {"columns": [1, 2]}, PATH),
    ],
)
def test_an_option_settles_what_has_two_readings(convert, file, text, message, options, wanted):
    with pytest.raises(gb.FileFormatError, match=message):
        convert(file(text))
    assert edges_by_id(convert("e.csv", **options)) == wanted


@pytest.mark.parametrize("size", [3, 150])
def test_an_adjacency_matrix_of_any_size(convert, tmp_path, size):
    matrix = np.eye(size, k=1)
    np.savetxt(tmp_path / "a.txt", matrix, "%d")
    for source in (matrix, tmp_path / "a.txt"):
        with pytest.raises(gb.FileFormatError, match="--layout matrix"):
            convert(source)
    assert edges_by_id(convert(source, layout="matrix")) == np.argwhere(matrix).tolist()


def test_a_row_that_starts_like_a_comment_is_not_lost(convert, file):
    file("tag,src,dst / a,0,1 / #b,1,2 / c,2,3 / d,3,4")
    with pytest.raises(gb.FileFormatError, match="line 3: this may be a comment"):
        convert("e.csv")
    assert convert("e.csv", comments="").num_edges == 4


@pytest.mark.parametrize("end", ["", ","])
def test_lines_keep_their_numbers_past_comments_and_blanks(file, rng, end):
    need_import_extra()
    edges = rng.integers(0, 99, (60_000, 2)).tolist()
    lines = [f"{u},{v}{end}" for u, v in edges]
    for at, other in ((40_000, "# more"), (500, "")):
        lines.insert(at, other)
    assert edges_by_id(gb.import_dataset(file(" / ".join(lines)), "d")) == edges
    with pytest.raises(gb.FileFormatError, match="line 60003: it has 3 fields"):
        gb.import_dataset(file(" / ".join([*lines, "1,2,3"])), "other")


def test_stray_quotes_swallow_no_rows(convert, file):
    with pytest.raises(gb.FileFormatError, match="line 2: a quote is not closed"):
        convert(file('a,b,note / 0,1,"big / 1,2,x / 2,3,"small'))


def test_large_weights_are_exact(convert, file):
    dataset = convert(file("0,1,1700000001 / 1,2,1700000002"), columns=[1, 2, 3])
    same(dataset.edge_features["edge_weight"], np.float64([1700000001, 1700000002]))
    dataset = convert(file("0;1;0,5 / 1;2;3"), columns=[1, 2, 3])
    same(dataset.edge_features["edge_weight"], np.float32([0.5, 3]))


def test_scattered_ids_warn(convert, file):
    with pytest.warns(UserWarning, match="1001 nodes, of which only 3 .* --ids sparse"):
        convert(file("35,1000 / 40,35"))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("2,0", [2, 0]),
        ("2 0", [2, 0]),
        ("[2, 0]", [2, 0]),
        ("[ / 2, / 0 / ]", [2, 0]),
        ("0 / 2", [0, 2]),
        ("id / 2 / 0", [2, 0]),
        ("id,label / 2,1 / 0,0", [2, 0]),
        ("1 / 0 / 1", [0, 2]),
        ("1,0,1", [0, 2]),
        ("0 / 1 / 0 / 1", [0, 2]),
        ("True / False / True", [0, 2]),
        ("mask / TRUE / FALSE / TRUE", [0, 2]),
        ("[true, false, true]", [0, 2]),
        ("train / test / train", [0, 2]),
        ("id,split / 0,train / 1,test / 2,train", [0, 2]),
        ("0\ttrain / 1\ttest / 2\ttrain", [0, 2]),
        ("paper,part / 2,train / 1,test / 0,train", [2, 0]),
        ("id,test,train / 2,0,1 / 1,1,0 / 0,0,1", [2, 0]),
        ("test_mask,train_mask / 0,1 / 1,0 / 0,1", [0, 2]),
        ("test,train / 1,2 / ,0", [2, 0]),
        (",0 / 7,2 / 3,0", [2, 0]),
        ("", []),
    ],
)
def test_splits(convert, file, text, wanted):
    dataset = convert(file("0,1 / 1,2"), splits={"train": file(text, "s.csv")})
    same(dataset.splits["train"], np.int64(wanted))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 / 0 / 1 / 1", "has 4 rows, but there are 3 nodes"),
        ("id,split / 0,Train / 1,test", r"has the splits \['Train', 'test'\], but not 'train'"),
        ("0,1 / 1,0 / 2,1", "may be a mask"),
        ("id,is_test / 0,False / 1,True / 2,False", "may be a mask"),
        ("id,split / 0,0 / 1,1 / 2,0", "may be a mask"),
        ("id,fold / 0,0 / 1,1 / 2,2", "a row for every node, so 'fold'"),
        ("0,Training / 1,Testing / 2,Training", "a row for every node"),
        ('{"train": [2, 0], "test": [1]}', r"\[2, 0\] is not a whole number"),
        ("[2, 0", "damaged"),
    ],
)
def test_doubtful_splits(convert, file, text, message):
    with pytest.raises(gb.FileFormatError, match=message):
        convert(file("0,1 / 1,2"), splits={"train": file(text, "s.csv")})


@pytest.mark.parametrize("text", ["name / b", "a / name / b", "id / name / b", "name,b"])
def test_a_first_id_that_is_a_node_is_no_header(convert, file, text):
    options = {"ids": "string", "header": True, "splits": {"train": file(text, "s.csv")}}
    assert convert(file("u,v / name,b / b,c"), **options).splits["train"].tolist() == [0, 1]


def test_a_split_from_pandas_is_not_taken_to_hold_node_0(convert, file):
    files = {
        "features": {"y": file("0 / 5 / 6 / 7", "y.csv")},
        "splits": {"a": file("0 / 2", "s.csv")},
    }
    with pytest.raises(gb.FileFormatError, match=r"--header-in s\.csv"):
        convert(file("a,b / 0,1 / 1,2"), header=True, **files)


@pytest.mark.parametrize("banner", ["%%MatrixMarket", "%MatrixMarket", "%%matrixmarket"])
@pytest.mark.parametrize(
    ("form", "entries"),
    [
        ("pattern symmetric", "2 1 / 3 3 / 4 2"),
        ("real general", "1 2 0.1 / 3 3 2 / 4 2 -1e3"),
        ("integer skew-symmetric", "2 1 7 / 3 1 2 / 4 2 1"),
        ("complex hermitian", "2 1 7 1 / 3 3 2 0 / 4 2 1 -2"),
    ],
)
def test_matrix_market_is_read_as_scipy_does(convert, file, banner, form, entries):
    rest = f" matrix coordinate {form} / % a note / 5 5 3 / {entries}"
    wanted = (
        pytest.importorskip("scipy.io").mmread(file("%%MatrixMarket" + rest, "a.mtx")).toarray()
    )
    dataset = convert(file(banner + rest))
    found = np.zeros_like(wanted, shape=(dataset.num_nodes,) * 2)
    weights = dataset.edge_features.get("edge_weight", np.ones(dataset.num_edges))
    np.add.at(found, tuple(np.array(edges_by_id(dataset)).T), weights[:])
    assert found.tolist() == wanted.tolist()
    with pytest.raises(gb.FileFormatError, match="has 3 rows, but needs 4"):
        convert(file(banner + rest.replace("5 5 3", "5 5 4")))


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("graph/edges.csv", content)
        archive.writestr("__MACOSX/._edges.csv", b"\0")
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        zipped,
        lambda raw: pa.compress(raw, "zstd", True),
    ],
    ids=["gz", "bz2", "xz", "zip", "zst"],
)
def test_packed_text(convert, pack):
    packed = pack(b"a,b\n0,1\n1,2\n")
    assert edges_by_id(convert(packed)) == PATH
    with pytest.raises(gb.FileFormatError, match="truncated or damaged"):
        convert(packed[:-5])


def test_what_must_be_unpacked_first_is_named(convert, file):
    with tarfile.open("e.tar.gz", "w:gz") as archive:
        archive.add(file("0,1"))
    pq.write_table(pa.table({"u": [0], "v": [1]}), parquet := io.BytesIO())
    for source in ("e.tar.gz", zipped(parquet.getvalue())):
        with pytest.raises(gb.FileFormatError, match="unpack it"):
            convert(source)


def test_parts_of_parquet_and_feather(convert, tmp_path):
    table = pa.table(list(np.array(EDGES).T), ["u", "v"])
    (parts := tmp_path / "parts").mkdir()
    (parts / "_SUCCESS").touch()
    for number, first in ((2, 0), (10, 2), (11, 4)):
        pq.write_table(table.slice(first, 2), parts / f"part-{number}.parquet")
    pytest.importorskip("pyarrow.feather").write_feather(table, tmp_path / "e.feather")
    pq.write_to_dataset(table, tmp_path / "by-source", ["u"])
    for source in (parts, tmp_path / "e.feather", table):
        assert edges_by_id(convert(source)) == EDGES
    found = edges_by_id(convert(tmp_path / "by-source", columns=["u", "v"]))
    assert sorted(found) == sorted(EDGES)
    with pytest.raises(gb.FileFormatError, match="--columns"):
        convert(tmp_path / "by-source")


@pytest.mark.parametrize("edges", [EDGES, PATH], ids=["stored", "range"])
@pytest.mark.parametrize("names", [("src", "dst"), ("a", "b")])
def test_the_index_of_pandas_is_a_column(convert, tmp_path, edges, names):
    frame = pytest.importorskip("pandas").DataFrame(edges, columns=names)
    for indexed in (
        frame.set_index(names[0]),
        frame.set_index(list(names)),
        frame.set_axis(frame.index[::-1]),
    ):
        indexed.to_parquet(tmp_path / "e.parquet")
        assert (
            edges_by_id(convert(tmp_path / "e.parquet")) == edges_by_id(convert(indexed)) == edges
        )


def test_an_index_without_a_name_may_hold_ids(convert, file):
    pd, edges = pytest.importorskip("pandas"), file("0,1 / 1,2")
    for labels in (pd.Series([7, 8, 9], [2, 0, 1]), pd.Series([8, 9, 7])[::-1]):
        labels.to_frame("y").to_parquet("y.parquet")
        for given, name in ((labels, "features['y']"), ("y.parquet", "y.parquet")):
            with pytest.raises(gb.FileFormatError, match="may hold ids"):
                convert(edges, features={"y": given})
            dataset = convert(edges, features={"y": given}, key={name: 2})
            same(dataset.features["y"], np.int64([8, 9, 7]))
    with pytest.raises(gb.FileFormatError, match="may hold ids"):
        convert(edges, splits={"a": pd.Series([True, True, False], [2, 0, 1])})
    named, edges = pd.DataFrame({"y": [7, 8, 9]}, list("cab")), file("src,dst / a,b / b,c")
    for options in (
        {"nodes": named, "feature_columns": {"y": "y"}},
        {"ids": "string", "features": {"y": named}},
    ):
        dataset = convert(edges, **options)
        assert dataset.features["y"][dataset.find_nodes(list("abc"))].tolist() == [8, 9, 7]


def test_an_index_that_is_left_over_from_filtering_is_passed_over(convert):
    pd = pytest.importorskip("pandas")
    edges = pd.DataFrame({"a": [10, 20], "b": [20, 30], "w": [5, 6]}, [9, 4])
    nodes = pd.DataFrame({"paper": [10, 20, 30], "y": [7, 8, 9]}, [5, 3, 8])
    dataset = convert(
        edges[["a", "b"]],
        nodes=nodes.paper,
        features={"y": nodes.y},
        edge_features={"w": edges.w},
        splits={"ids": nodes.paper[nodes.y > 7], "mask": nodes.y > 7},
    )
    assert edges_by_id(dataset) == PATH
    same(dataset.features["y"], np.int64([7, 8, 9]))
    same(dataset.edge_features["w"], np.int64([5, 6]))
    assert [split.tolist() for split in dataset.splits.values()] == [[1, 2], [1, 2]]
    with pytest.raises(gb.FileFormatError, match="an edge needs two"):
        convert(edges[["b"]])


def test_a_chosen_column_is_not_guessed_to_be_the_key(convert, file):
    options = {"nodes": file("y,age / 2,5 / 0,6 / 1,7", "n.csv"), "feature_columns": {"y": "y"}}
    with pytest.raises(gb.FileFormatError, match="--key none"):
        convert(file("0,1 / 1,2"), **options)
    same(convert("e.csv", key=False, **options).features["y"], np.int64([2, 0, 1]))


def test_columns_that_are_named_by_numbers(convert, file):
    edges, nodes = file("0,1 / 1,2"), file("id,1,2 / 0,5,6 / 1,5,6 / 2,5,6", "n.csv")
    with pytest.raises(gb.ArgumentError, match=r"1 may be the number of a column .* or its name"):
        convert(edges, nodes=nodes, feature_columns={"x": [1, 2]})
    for columns in ("1..2", ["1", "2"]):
        dataset = convert(edges, nodes=nodes, feature_columns={"x": columns})
        same(dataset.features["x"], np.int64([[5, 6]] * 3))


@pytest.mark.parametrize(
    ("edges", "kind", "text", "message"),
    [
        ("0,1 / 0,1 / 1,2", "features", "5 / 6 / 7", "pandas' column numbers"),
        ("0,1" + " / 2,1" * 10, "features", "5 / 6 / 7", "pandas' column numbers"),
        ("0,1 / 1,2", "features", "1433 / 5 / 6 / 7", "one more row"),
        ("0,1 / 1,2", "splits", "2 / 1 / 2", "repeated ids of a.csv: 1 in all"),
    ],
)
def test_a_reading_that_is_legal_but_unlikely_warns(convert, file, edges, kind, text, message):
    with pytest.warns(UserWarning, match=message):
        convert(file(edges), **{kind: {"a": file(text, "a.csv")}})


@pytest.mark.parametrize("text", ["<a> <p> <b> . / <b> <p> <c> .", "h r t / a p b / b p c"])
def test_triples_are_not_taken_for_pairs(convert, file, text):
    options = {"ids": "string", "header": text[0] == "h"}
    with pytest.raises(gb.FileFormatError, match="--relation-column 2"):
        convert(file(text), **options)
    assert list(convert("e.csv", relation_column=2, **options).num_edges.values()) == [2]


def test_wide_rows_and_long_lists(convert, tmp_path, rng):
    rows = rng.integers(0, 9, (3, 3000))
    np.savetxt(tmp_path / "x.csv", rows, "%d", ",")
    lines = "".join(json.dumps({"id": at, "v": rows[at].tolist()}) + "\n" for at in (2, 0, 1))
    (tmp_path / "x.jsonl").write_text(lines)
    for name in ("x.csv", "x.jsonl"):
        same(
            convert(
                b"0,1\n1,2\n", features={"x": tmp_path / name}, key=None if "j" in name else False
            ).features["x"],
            rows,
        )


def test_decimal_commas_after_spaces_do_not_split_names(convert, file):
    edges = file("a b 0,5 / b c 1,25")
    with pytest.raises(gb.FileFormatError, match=r"decimal marks.*--delimiter"):
        convert(edges, ids="string")
    dataset = convert(edges, ids="string", delimiter="spaces", columns=[1, 2, 3])
    assert edges_by_id(dataset) == PATH
    same(dataset.edge_features["edge_weight"], np.float32([0.5, 1.25]))
