import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, voc, write, write_voc

UNTIDY = """
<?xml version="1.0"?>
<!-- <exported/> -->
<Annotation xmlns="urn:voc">
  <object>
    <part><name>ear</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>
    <bndbox><ymax>20.25</ymax><xmax> 40 </xmax><ymin>4,5</ymin><xmin>8.0</xmin></bndbox>
    <difficult>1</difficult>
    <name> cat </name>
  </object>
  <size><height>0</height><width>0</width></size>
</Annotation>"""


def test_tags_come_in_any_order_and_parts_are_not_objects(data, result):
    picture(data / "a.jpg")
    write(data / "a.xml", UNTIDY)
    converted = result()
    assert converted.labels == {"a.jpg": [("cat", 8, 4.5, 40, 20.25)]}
    assert converted.records["a.jpg"]["image/object/difficult"] == [1]


def test_a_wrong_size_gives_way_to_the_images_own(data, result):
    picture(data / "a.jpg")
    write(data / "a.xml", voc("a.jpg", LABELS["a.jpg"], size=(500, 375)))
    converted = result()
    assert converted.labels["a.jpg"] == LABELS["a.jpg"]
    assert "a.jpg is 80x40 and not 500x375" in converted.notes


@pytest.mark.parametrize(
    ("declared", "codec", "name"),
    [
        ("UTF-8", "utf-8-sig", "猫"),
        ("UTF-16", "utf-16", "猫"),
        ("UTF-16", "utf-8", "猫"),
        ("GBK", "gbk", "猫"),
        ("ISO-8859-1", "latin-1", "bête"),
    ],
)
def test_the_declared_encoding_is_honoured(data, result, declared, codec, name):
    picture(data / "a.jpg")
    text = f'<?xml version="1.0" encoding="{declared}"?>' + voc("a.jpg", [(name, 1, 2, 30, 40)])
    write(data / "a.xml", text.encode(codec))
    assert result().summary["classes"] == [name]


def test_image_sets_give_the_splits_and_what_they_omit_is_counted(data, result):
    labels = {f"{stem}.jpg": LABELS["a.jpg"] for stem in "abcde"}
    pictures(data / "JPEGImages", labels)
    pictures(data / "SegmentationClass", ["a.png"])
    write_voc(data / "Annotations", labels)
    lists = {"trainval": "a\nb\nc\n", "val": "b.jpg\r\n", "test": "d\nz\n", "cat_train": "e 1\n"}
    for name, text in lists.items():
        write(data / "ImageSets" / "Main" / f"{name}.txt", text)
    converted = result()
    assert converted.splits == {"train": ["a.jpg", "c.jpg"], "val": ["b.jpg"], "test": ["d.jpg"]}
    assert "none of the source's splits: 1 (e.jpg)" in converted.notes
    assert "no XML file: 1 (z)" in converted.notes


def test_a_renamed_pair_of_files_stays_together(data, result):
    pictures(data, ["a.jpg", "b.jpg", "c.jpg"])
    write(data / "a.xml", voc("b.jpg", LABELS["a.jpg"]))
    write(data / "b.xml", voc("b.jpg", LABELS["b.jpg"]))
    write(data / "labels_of_c.xml", voc("c.jpg", []))
    converted = result()
    assert converted.labels == LABELS | {"c.jpg": []}
    assert "differs from their own name, which is tried first: 2" in converted.notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<xmax>60</xmax>", "", "a.xml:5: <xmax> in <bndbox> is missing"),
        ("<name>dog</name>", "<name/>", "a.xml:5: <name> is missing"),
        ("</object>\n<object>", "", "a.xml:4: has two of <name>"),
        ("dog", "R&D", "a.xml:5: is not valid XML"),
        ("dog", "<b>" * 200, "a.xml:5: is nested deeper than the limit"),
        (
            "<annotation>",
            '<!DOCTYPE a [<!ENTITY b "&c;&c;">]><annotation>',
            "declares an XML entity",
        ),
    ],
)
def test_faults_are_refused_with_their_line(data, result, old, new, message):
    picture(data / "a.jpg")
    write(data / "a.xml", voc("a.jpg", LABELS["a.jpg"]).replace(old, new))
    with pytest.raises(DataError, match=message):
        result()


def test_an_emptied_file_is_not_passed_over_in_silence(data, result):
    pictures(data)
    write_voc(data)
    write(data / "b.xml", "")
    assert "XML files not read, having no <annotation>: 1 (b.xml)" in result().notes
