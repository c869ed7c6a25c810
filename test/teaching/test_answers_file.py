"""answers.csv, as people and spreadsheets save it."""

from dataclasses import replace

import pytest

from canopy_spray import InputError
from canopy_spray.formats.labels.answers import Question, read_answers, write_answers
from canopy_spray.teaching.label_folder import read_label_folder
from painted_groves import grove, labelled_folder, photo_folder

HEADER = "image,x_px,y_px,radius_px,answer\n"
CLEAN = [Question("frame0.png", 96, 81, 5, "canopy"), Question("frame0.png", 20, 250, 5, "")]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "frame0.png,96,81,5,canopy\nframe0.png,20,250,5\n",
        "\ufeffMy answers\r\n\r\nImage;X_px;Y_px;Radius_px;Answer\r\n"
        "frame0.png;96,0;81,0;5; Canopy \r\n;;;;\r\nframe0.png;20;250;5;\r\n",
        "answer\timage\tx_px\ty_px\tradius_px\nC\tframe0.png\t96.2\t81\t5\n\tframe0.png\t20\t250\t5",
    ],
)
def test_a_file_as_users_save_it_reads_as_a_clean_one(tmp_path, text):
    (tmp_path / "answers.csv").write_bytes(text.encode())
    assert read_answers(tmp_path) == CLEAN


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("frame0.png,96,81,5,canpoy", "line 2: 'canpoy' is no answer"),
        ("frame0.png,1.234,81,5,canopy", "x_px is '1.234'"),
        ("frame0.png,-3,81,5,canopy", "x_px is '-3'"),
        ("frame0.png,96,81,5,canopy,5", "more cells than headings"),
        ("frame0.png,960,81,5,canopy", "outside the 480x270 pixels"),
    ],
)
def test_an_unclear_row_is_named(tmp_path, row, message):
    (photo_folder(tmp_path, [grove()]) / "answers.csv").write_text(HEADER + row)
    with pytest.raises(InputError, match=message):
        read_label_folder(tmp_path, [])


def test_the_users_columns_are_kept_and_names_stay_text(tmp_path):
    (tmp_path / "answers.csv").write_text(HEADER.strip() + ",Remark\na.png,1,2,3,u,blurred")
    added = Question("=olivé.png", 4, 5, 6)
    write_answers(tmp_path, [*read_answers(tmp_path), added])
    rows = (tmp_path / "answers.csv").read_text("utf-8-sig").splitlines()
    assert rows[1:] == ["a.png,1,2,3,unsure,blurred", "'=olivé.png,4,5,6,,"]
    assert read_answers(tmp_path)[1] == added


def test_answers_land_on_a_large_photo_under_its_paint_and_strays_are_named(tmp_path):
    frame = grove(size=(1920, 1080))
    frame.mask[:, :900] = 128
    questions = [
        Question("FRAME0.PNG", 100, 900, 20, "canopy"),
        Question("frame0.png", 1800, 900, 20, "canopy"),
        Question("gone.jpg", 5, 5, 2, "canopy"),
    ]
    write_answers(
        labelled_folder(tmp_path, [frame]), [*questions, replace(CLEAN[0], answer="unsure")]
    )
    (photo,), questions = read_label_folder(tmp_path, skipped := [])
    mask = photo.labelled(questions).mask
    assert mask[[450, 450, 450, 40], [50, 62, 900, 48]].tolist() == [255, 128, 0, 128]
    assert "gone.jpg" in skipped[0]
