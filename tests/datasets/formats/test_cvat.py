from tests.datasets.samples import picture, pictures, write


def test_every_shape_gives_its_enclosing_box_or_is_counted(data, result):
    pictures(data)
    write(
        data / "annotations.xml",
        """<annotations>
        <meta><task><labels><label><name>unused</name></label></labels></task></meta>
        <image name="a.jpg" subset="Train" width="80" height="40">
          <box label="box" xtl="8" ytl="4" xbr="40" ybr="20">
            <attribute name="difficult">true</attribute></box>
          <box label="turned" xtl="30" ytl="15" xbr="50" ybr="25" rotation="90"/>
          <polygon label="polygon" points="10,5;30.5,10;20,25"/>
          <ellipse label="ellipse" cx="40" cy="20" rx="10" ry="5"/>
          <mask label="mask" rle="1, 2" left="3" top="4" width="10" height="20"/>
          <tag label="sunny"/>
        </image>
        <image name="b.jpg" subset="Validation">
          <box label="box" xtl="1" ytl="2" xbr="3" ybr="4"/></image>
        </annotations>""",
    )
    converted = result()
    assert converted.labels["a.jpg"] == [
        ("box", 8, 4, 40, 20),
        ("turned", 35, 10, 45, 30),
        ("polygon", 10, 5, 30.5, 25),
        ("ellipse", 30, 15, 50, 25),
        ("mask", 3, 4, 13, 24),
    ]
    assert converted.records["a.jpg"]["image/object/difficult"] == [1, 0, 0, 0, 0]
    assert converted.splits == {"train": ["a.jpg"], "val": ["b.jpg"]}
    assert "unused" in converted.summary["classes"]
    assert "enclosing box: 4" in converted.notes
    assert "<tag> left out, having no box: 1 (annotations.xml:10)" in converted.notes


def test_tracks_label_the_frames_in_which_the_object_is_seen(data, result):
    for frame in range(3):
        picture(data / "images" / f"frame_00000{frame}.PNG")
    boxes = "".join(
        f'<box frame="{frame}" outside="{frame // 2}" xtl="{frame}" ytl="4" xbr="40" ybr="20"/>'
        for frame in range(3)
    )
    write(
        data / "annotations.xml", f'<annotations><track label="cat">{boxes}</track></annotations>'
    )
    converted = result()
    assert converted.labels == {
        "frame_000000.PNG": [("cat", 0, 4, 40, 20)],
        "frame_000001.PNG": [("cat", 1, 4, 40, 20)],
    }
    assert "no annotation lists them: 1 (frame_000002.PNG)" in converted.notes
