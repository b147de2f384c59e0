import pandas as pd
import pytest

from retentate.core.errors import InputError, NotFoundError


def test_the_original_is_kept_beside_a_typed_copy(client, tmp_path):
    path = tmp_path / "Lauf ä.csv"
    path.write_bytes("Zeit (s);Gewicht (g)\r\n1;2,5\r\n".encode("utf-16"))
    item = client.data.upload(path)
    assert [(c.name, c.type, c.unit) for c in item.columns][1] == ("Gewicht (g)", "number", "g")
    original, parquet = client.data.download("Lauf ä", tmp_path / "copy")
    assert (original.name, original.read_bytes()) == (path.name, path.read_bytes())
    assert pd.read_parquet(parquet)["Gewicht (g)"].tolist() == [2.5]
    with pytest.raises(InputError, match="already exists"):
        client.data.download("Lauf ä", tmp_path / "copy")


def test_only_changed_data_makes_a_new_version(client):
    frames = [pd.DataFrame({"x": [value]}) for value in (1, 1, 2)]
    assert [client.data.upload(frame, name="a").version for frame in frames] == [1, 1, 2]
    assert client.data.frame("a@1").x.tolist() == [1]
    with pytest.raises(InputError, match="2 versions"):
        client.data.delete("a")
    assert client.data.delete("a", all_versions=True) == ["a@2", "a@1"]
    assert client.data.all() == []
    with pytest.raises(NotFoundError):
        client.data.get("a")


def test_a_refused_file_leaves_nothing(client, tmp_path):
    path = tmp_path / "bad.csv"
    path.write_text("t,w\n1,2\n2,oops\n3,4\n")
    with pytest.raises(InputError, match="Row 3"):
        client.data.upload(path)
    assert not (tmp_path / "home/blobs").exists()
    assert "Row 3" in client.data.upload(path, needed_columns=["t"]).columns[1].problem
    assert client.data.upload(path, text_columns=["w"]).columns[1].type == "text"


def test_a_table_larger_than_one_message_goes_both_ways(client):
    frame = pd.DataFrame({"x": [n**0.5 for n in range(400_000)]})
    client.data.upload(frame, name="large")
    assert client.data.frame("large").x.tolist() == frame.x.tolist()
