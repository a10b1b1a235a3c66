import pytest

from coldframe.errors import DataError
from tests.datasets.samples import LABELS, picture, pictures, write

HEADER = "filename,class,xmin,ymin,xmax,ymax\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.jpg,cat,8.5,4,40,20",
        "ymax,xmax,Label,ymin,xmin,Image Name\n20.0,40.0,cat,4.0,8.5,a.jpg",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,80,40,cat,8.5,4,40,20",
        "\ufeffPets, 2024\r\n\r\n"
        "File;Class;X Min (px);y_min;x-max;YMax\r\na.jpg;cat;8,500;4,0;40;20\r\n;;;;;",
        'sep=,\n,image,label,x1,y1,x2,y2\n0, "a.jpg", cat ,"8,5",4,40,20,\n',
        "path\tcategory\tleft\ttop\twidth\theight\na.jpg\tcat\t8.5\t4\t31.5\t16",
        "name,label,x0,y0,x1,y1\na.jpg,cat,8.5,4,40,20",
        "file,label,x_center,y_center,w,h\na.jpg,cat,24.25,12,31.5,16",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,8.5,4,31.5,16,a.jpg",
        "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,cat,0.10625,0.5,0.1,0.5,0",
        HEADER + "# checked\n" + HEADER + "a.jpg,cat,0.10625,0.1,0.5,0.5",
        "a.jpg,8.5,4,40,20,cat",
    ],
)
def test_every_layout_gives_the_same_box(data, result, text):
    picture(data / "a.jpg")
    write(data / "labels.csv", text)
    assert result().labels == {"a.jpg": [("cat", 8.5, 4, 40, 20)]}


def test_columns_may_give_splits_crowds_and_ids_and_a_bare_name_is_a_negative(data, result):
    pictures(data, ["a.jpg", "b.jpg", "c.jpg"])
    write(
        data / "labels.csv",
        "split,file,class_id,xmin,ymin,xmax,ymax,iscrowd\n"
        "train,a.jpg,10.0,1,2,30,40,TRUE\nvalid,b.jpg,2,1,2,30,40,\ntrain,c.jpg,,,,,,\n",
    )
    converted = result()
    assert converted.splits == {"train": ["a.jpg", "c.jpg"], "val": ["b.jpg"]}
    assert converted.ids == {"10": 10, "2": 2}
    assert converted.records["a.jpg"]["image/object/is_crowd"] == [1]
    assert converted.labels["c.jpg"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filename,class,a,b,c,d\na.jpg,cat,1,2,3,4", ":1: no header names"),
        (HEADER[:-1] + ",xmin\na.jpg,cat,1,2,3,4,5", ':1: two columns are named "xmin"'),
        (HEADER + "a.jpg,cat,8,5,4,40,20", ":2: does not fit the 6 columns"),
        (HEADER + 'a.jpg,"cat,1,2,3,4\na.jpg,dog",1,2,3,4', ":2: does not fit"),
        (HEADER + "\na.jpg,cat,8,4,40", ":3: ymax is missing"),
        (HEADER + "a.jpg,,8,4,40,20", ":2: the class is missing"),
        (HEADER + 'a.jpg,cat,8,4,"1,040",20', ':2: xmax is "1,040", where the mark may be'),
        (HEADER + 'a.jpg,cat,"8,5",4,1.040,20', ':2: xmax is "1.040", where the mark may be'),
    ],
)
def test_faults_are_refused_with_their_line(data, result, text, message):
    picture(data / "a.jpg")
    with pytest.raises(DataError, match=message):
        result(write(data / "labels.csv", text))


@pytest.mark.parametrize(
    ("header", "rows", "column", "ids"),
    [
        ("name,type", ["cat,rectangle", "dog,polygon"], "name", {"cat": 1, "dog": 2}),
        ("name,type", ["cat,manual", "dog,manual"], "name", {"cat": 1, "dog": 2}),
        ("name,Label", ["Tom,cat", "Kit,cat"], "Label", {"cat": 1}),
        ("label,species", [",cat", ",dog"], "species", {"cat": 1, "dog": 2}),
        ("class_id,class_name", ["7,cat", "3,dog"], "class_name", {"cat": 7, "dog": 3}),
        ("class,label", ["7,cat", "3,dog"], "label", {"cat": 7, "dog": 3}),
        ("class_id,class_name", ["7,cat", "7,dog"], "class_name", {"cat": 1, "dog": 2}),
        ("class,name", ["7,Tom", "7,Kit"], "class", {"7": 7}),
    ],
)
def test_the_class_column_is_chosen_by_its_values_and_named(
    data, result, header, rows, column, ids
):
    picture(data / "a.jpg")
    lines = [f"file,xmin,ymin,xmax,ymax,{header}", *(f"a.jpg,8,4,40,20,{row}" for row in rows)]
    converted = result(write(data / "labels.csv", "\n".join(lines)))
    assert converted.ids == ids
    assert f'read from the column "{column}"' in converted.notes


def test_the_tables_of_all_splits_use_one_class_column(data, result):
    pictures(data)
    header = "file,name,type,xmin,ymin,xmax,ymax\n"
    write(data / "train.csv", header + "a.jpg,cat,manual,1,2,3,4\na.jpg,dog,manual,1,2,3,4")
    write(data / "val.csv", header + "b.jpg,dog,manual,1,2,3,4")
    assert result().summary["classes"] == ["cat", "dog"]


def test_a_value_on_one_row_applies_to_its_image(data, result):
    pictures(data, ["a.jpg", "b.jpg", "c.jpg"])
    rows = [
        *("a.jpg,cat,1,2,3,4,Train", "b.jpg,cat,1,2,3,4,", "a.jpg,cat,1,2,3,5,"),
        *("b.jpg,cat,1,2,3,5,dev", ",cat,1,2,3,6,", "a.jpg,cat,1,2,3,6,TRAINING"),
        "c.jpg,cat,1,2,3,4,",
    ]
    converted = result(write(data / "labels.csv", HEADER[:-1] + ",split\n" + "\n".join(rows)))
    assert converted.splits == {"train": ["a.jpg"], "val": ["b.jpg"]}
    assert [len(boxes) for boxes in converted.labels.values()] == [3, 3]
    assert "given to the image above them: 1 (labels.csv:6)" in converted.notes
    assert "none of the source's splits: 1 (c.jpg)" in converted.notes


def test_a_split_may_stand_on_a_row_without_a_file_name(data, result):
    pictures(data)
    rows = "a.jpg,cat,8,4,40,20,\n,dog,20,10,60,30,val\nb.jpg,dog,0,0,80,40,train"
    converted = result(write(data / "l.csv", f"file,class,xmin,ymin,xmax,ymax,split\n{rows}"))
    assert (converted.labels, converted.splits["val"]) == (LABELS, ["a.jpg"])
