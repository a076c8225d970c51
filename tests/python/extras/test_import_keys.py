"""Rows reach their own nodes, whatever the order of the tables, or an option is asked for."""

import numpy as np
import pytest

import gbcore as gb
from conftest import need_import_extra
from gbcore._command import main

pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
E = pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 3]})
N = pd.DataFrame({"id": [2, 0, 3, 1], "f": [20, 0, 30, 10]})
BY_ID = [0, 10, 20, 30]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    need_import_extra()
    monkeypatch.chdir(tmp_path)


def imported(source=E, **options):
    return gb.import_dataset(source, "d", overwrite=True, **options)


def added(given, **options):
    dataset = gb.add_to_dataset("d", features={"z": given}, overwrite=True, **options)
    return dataset.features["z"][:].tolist()


def file(text, name="n.csv"):
    with open(name, "w") as out:
        out.write(text.replace(" / ", "\n") + "\n")
    return name


def test_an_addition_asks_for_the_order_of_rows_after_a_shuffled_table(monkeypatch):
    assert imported(nodes=N, features={"x": N.f.values}).features["x"][:].tolist() == BY_ID
    mask = {"splits": {"s": N.id.values == 2}}
    for options in ({"features": {"z": N.f.values}}, mask):
        with pytest.raises(gb.ArgumentError, match=r"--row-order table .* --row-order nodes"):
            gb.add_to_dataset("d", **options)
    assert added(N) == added(BY_ID, row_order="nodes") == BY_ID
    assert added(N.f.values, row_order="table") == BY_ID
    assert gb.add_to_dataset("d", row_order="table", **mask).splits["s"].tolist() == [2]
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["add", "d", "--labels", file("20 / 0 / 30 / 10"), "--row-order", "table"]) == 0
    assert gb.open_dataset("d").features["y"][:].tolist() == BY_ID
    for options in ({"nodes": N.sort_values("id")}, {"nodes": N, "ids": "sparse"}):
        imported(**options)
        assert added(BY_ID) == BY_ID


def blocks(frame):
    return (frame.iloc[first:stop] for first, stop in ((0, 0), (0, 1), (1, 3), (3, 4)))


def test_blocks_of_tables_are_joined_on_their_key():
    imported()
    assert added(blocks(N)) == added(blocks(N.set_index("id").f)) == BY_ID
    assert added(iter(pa.table(N).to_batches(3))) == BY_ID
    assert added(pd.DataFrame({"f": BY_ID[at : at + 2]}) for at in (0, 2)) == BY_ID
    papers = N.rename(columns={"id": "paper"})
    assert added(blocks(papers), key="paper") == BY_ID
    for given, message in (
        (blocks(papers), "'paper' may hold ids"),
        (blocks(N.f.sort_values()), "out of step"),
        (iter([N[:2], N[2:].assign(g=1)]), "row 2: this block has the columns"),
        (iter([N[:2], N.values[2:]]), "both tables and arrays"),
        (iter([N.values[:2], N[2:]]), "both tables and arrays"),
    ):
        with pytest.raises(gb.FileFormatError, match=message):
            added(given)


def test_a_schema_passes_over_no_key():
    def ages(header, **entry):
        users = {"table": file(f"{header} / 22,2 / 20,0 / 21,1"), "feature_columns": {"x": "age"}}
        return imported({"nodes": {"user": users | entry}}).features["user"]["x"][:].tolist()

    assert ages("age,user") == ages("age,nr", key="nr") == [20, 21, 22]
    assert ages("age,nr", key=False) == [22, 20, 21]
    assert ages("age,user", feature_columns={"x": "user"}) == [2, 0, 1]
    with pytest.raises(gb.FileFormatError, match=r"'nr' may be a key.*key: false"):
        ages("age,nr")


@pytest.mark.parametrize("counter", ["index", "X", "rank"])
def test_a_row_counter_is_not_guessed_to_be_the_key(counter):
    table = N.reset_index(names=counter).rename(columns={"id": "paper"})
    table.to_csv("n.csv", index=False)
    chosen = {"feature_columns": {"x": "f"}}
    for nodes in (table, "n.csv"):
        with pytest.raises(gb.FileFormatError, match=r"'paper' may be a key.*--key COLUMN"):
            imported(nodes=nodes, **chosen)
        assert imported(nodes=nodes, key="paper", **chosen).features["x"][:].tolist() == BY_ID
    with pytest.raises(gb.FileFormatError, match="may hold ids"):
        imported(features={"x": "n.csv"})
    with pytest.warns(UserWarning, match="for 'paper', pass --key"):
        imported(nodes="n.csv", ids="sparse")
    imported(nodes=table.assign(paper=range(4)))


def test_a_name_for_ids_goes_before_one_for_row_numbers():
    dataset = imported(nodes=N.reset_index(), feature_columns={"x": "f"})
    assert dataset.features["x"][:].tolist() == BY_ID


def test_indexes_that_disagree_are_not_matched_by_position():
    nodes, edges = N.sort_values("id"), E.iloc[[2, 0, 1]]
    for options in (
        {"nodes": nodes, "features": {"x": N.f}},
        {"nodes": nodes, "splits": {"s": N.id == 2}},
        {"nodes": N.set_index("id"), "features": {"x": pd.Series(BY_ID)}},
        {"source": edges, "edge_features": {"w": E.dst}},
    ):
        with pytest.raises(gb.FileFormatError, match=r"different orders.*False"):
            imported(**options)
    with pytest.raises(gb.FileFormatError, match="out of step"):
        imported(edge_features={"w": edges.dst})
    for options in (
        {"nodes": nodes, "features": {"x": N.f.loc[nodes.index]}},
        {"nodes": nodes, "features": {"x": pd.Series(BY_ID)}, "key": {"features['x']": False}},
        {"nodes": nodes.set_axis([9, 4, 7, 5]), "features": {"x": pd.Series(BY_ID)}},
    ):
        assert imported(**options).features["x"][:].tolist() == BY_ID


@pytest.mark.parametrize("options", [{}, {"nodes": N}, {"num_nodes": 4}])
def test_a_header_does_not_stand_in_for_a_lacking_row(options):
    labels = {"features": {"y": file("topic / x / y / x")}}
    with pytest.raises(gb.FileFormatError, match=r"--header-in n\.csv"):
        imported(**labels, **options)
    assert imported(header=False, **labels, **options).classes == {"y": ["topic", "x", "y"]}


def test_messages_name_the_file_and_the_column():
    np.save("y.npy", [1, 0, 1])
    words = file("id,a,b / 0,1,1 / 1,1,x / 2,1,1 / 3,1,1", "words.csv")
    for options, message in (
        ({"features": {"y": file("1 / 0 / 1")}}, "3 is outside the 3 nodes.* n.csv has rows"),
        ({"features": {"y": "y.npy"}}, "3 is outside the 3 nodes.* y.npy has rows"),
        ({"features": {"x": words}}, r"'x' is not a number.*\(in 'b'\)"),
        ({"features": {"x": N.assign(g="x")}}, r"'x' is not a number.*\(in 'g'\)"),
        ({"nodes": N[["f"]][::-1], "feature_columns": {"x": "f"}}, r"columns \['f'\],"),
        ({"nodes": [0, 1, 2, 3, 1]}, r"1 is listed twice \(the only such row\)"),
    ):
        with pytest.raises(gb.Error, match=message):
            imported(**options)
