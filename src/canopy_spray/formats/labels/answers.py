"""answers.csv: small discs of the images, and what the user says that each one shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import cv2

from canopy_spray.base.arrays import Mask
from canopy_spray.base.errors import InputError, check_size
from canopy_spray.base.tables import Row, read_table, spreadsheet_text, write_table
from canopy_spray.formats.labels.files import name_key
from canopy_spray.recordings.images import IMAGE_SUFFIXES
from canopy_spray.segmentation.base import BACKGROUND, CANOPY

ANSWERS_FILE = "answers.csv"
LABEL_OF = {"canopy": CANOPY, "background": BACKGROUND}
ANSWERS = (*LABEL_OF, "unsure")
MAX_QUESTIONS = 2000
_MAX_BYTES = 2_000_000
_SPELLINGS = {"": "", "?": "unsure", "yes": "canopy", "no": "background"} | {
    spelling: answer for answer in ANSWERS for spelling in (answer, answer[0])
}
_HEADINGS = {
    "image": ["image"],
    "x_px": ["xpx"],
    "y_px": ["ypx"],
    "radius_px": ["radiuspx"],
    "answer": ["answer"],
}


@dataclass(frozen=True)
class Question:
    image: str  # a file's name
    x_px: int
    y_px: int
    radius_px: int
    answer: str = ""  # one of ANSWERS, or empty while the question is open
    remarks: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def image_key(self) -> str:
        """As in `LabelFiles.images`."""
        path = PureWindowsPath(self.image)
        return name_key(path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name)

    @property
    def place(self) -> tuple[str, int, int]:
        return self.image_key, self.x_px, self.y_px

    def draw(self, mask: Mask, value: int, scale: float) -> None:
        """On a mask that is `scale` times as wide as the image."""
        centre = [round(16 * ((at_px + 0.5) * scale - 0.5)) for at_px in (self.x_px, self.y_px)]
        cv2.circle(mask, centre, round(16 * self.radius_px * scale), (value,), -1, shift=4)


def read_answers(folder: Path) -> list[Question]:
    """Empty where the folder has no such file."""
    path = folder / ANSWERS_FILE
    if not path.exists():
        return []
    check_size(path, _MAX_BYTES, "keep only the questions")
    rows = read_table(path, _HEADINGS)
    if len(rows) > MAX_QUESTIONS:
        raise InputError(f"{path} is over the limit of {MAX_QUESTIONS} questions; keep fewer")
    return [_question(row, f"{path}, line {row.line}") for row in rows]


def write_answers(folder: Path, questions: Sequence[Question]) -> None:
    """Columns that the user added are kept."""
    added = list(dict.fromkeys(name for question in questions for name in question.remarks))
    rows = (
        [spreadsheet_text(one.image), one.x_px, one.y_px, one.radius_px, one.answer]
        + [one.remarks.get(name, "") for name in added]
        for one in questions
    )
    needs_mark = not all(question.image.isascii() for question in questions)
    write_table(folder / ANSWERS_FILE, [*_HEADINGS, *added], rows, for_excel=needs_mark)


def _question(row: Row, where: str) -> Question:
    if row.overflows:
        raise InputError(f"{where} has more cells than headings; give each column a heading")
    answer = _SPELLINGS.get(row.cells["answer"].casefold())
    if answer is None:
        raise InputError(
            f"{where}: {row.cells['answer']!r} is no answer; write canopy, background or unsure"
        )
    image = re.sub(r"^'(?=\s*[=+@-])", "", row.cells["image"])
    x_px, y_px, radius_px = (_pixels(row, name, where) for name in ("x_px", "y_px", "radius_px"))
    return Question(image, x_px, y_px, max(1, radius_px), answer, row.others)


def _pixels(row: Row, column: str, where: str) -> int:
    text = row.cells[column]
    # 1.234 and 1,234 may each be a thousand or one.
    if not re.fullmatch(r"(?!\d{1,2}[.,]\d{3}$)\d{1,6}([.,]\d*)?", text, re.ASCII):
        raise InputError(f"{where}: {column} is {text!r}; write a whole number, such as 1234")
    return round(float(text.replace(",", ".")))
