"""A folder being labelled: its paint, its questions, and the model that they make."""

from dataclasses import replace
from pathlib import Path
from threading import Lock, RLock

from canopy_spray.base.arrays import Array, Mask
from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.answers import MAX_QUESTIONS, Question, read_answers, write_answers
from canopy_spray.segmentation.base import View
from canopy_spray.teaching.interview import next_questions
from canopy_spray.teaching.label_folder import read_label_folder
from canopy_spray.teaching.labelling.folder import Marker, free_model_path
from canopy_spray.teaching.labelling.painting import Sheet, StaleError, digest
from canopy_spray.teaching.learning import Learnt, learn
from canopy_spray.teaching.lesson import Earlier, Lesson
from canopy_spray.teaching.spreading import spoilt_frames, spoilt_notice
from canopy_spray.teaching.teacher.logistic import sigmoid
from canopy_spray.teaching.teacher.teacher import Teacher
from canopy_spray.teaching.teacher.tokens import CACHE


class Workspace:
    def __init__(self, folder: Path, view: View | None = None, add_to: Path | None = None) -> None:
        self.folder, self.marker = folder, Marker.read(folder)
        self._earlier = Earlier.read(add_to) if add_to else None
        self._skipped: list[str] = []
        self.sheets = [Sheet(folder, one) for one in read_label_folder(folder, self._skipped)[0]]
        self.teacher: Teacher | None = None
        self.no_teacher = ""  # why there is none, once that is known
        self.labels = RLock()  # held while they are read or changed
        self._learning, self._guessing = Lock(), Lock()
        self.learnt: tuple[str, Learnt] | None = None  # with the version of the labels
        self._guesses: tuple[str, dict[str, Array]] = "", {}
        self._spoilt: dict[View, dict[str, str]] = {}
        self.model_file: Path | None = None
        if view := self._earlier.view_for(view) if self._earlier else view:
            self.choose_view(view)

    @property
    def view(self) -> View:
        return self.marker.view

    def remember(self, marker: Marker) -> None:
        with self.labels:
            marker.write(self.folder)
            self.marker = marker

    def choose_view(self, view: View) -> None:
        if self._earlier:
            self._earlier.view_for(view)
        self.remember(replace(self.marker, view=view, is_view_chosen=True))

    def lesson(self) -> Lesson:
        with self.labels:
            photos, questions = [sheet.photo for sheet in self.sheets], read_answers(self.folder)
            method = self._earlier.segmenter.method if self._earlier else "texture"
            return Lesson(photos, questions, self.view, method, self._earlier)

    def version(self) -> str:
        """It changes with anything that a model learns from."""
        with self.labels:
            answered = [one for one in read_answers(self.folder) if one.answer]
            revisions = [sheet.paint()["revision"] for sheet in self.sheets]
            return digest(repr((answered, revisions, self.view)).encode())

    def call_teacher(self, weights: Path | bool) -> None:
        self.teacher = Teacher(self.lesson().frames(), weights, self.folder / CACHE, keep=True)

    def add_questions(self, wanted: int) -> int:
        """To the table, with no answers. Gives how many."""
        questions = self._more_questions(wanted)
        write_answers(self.folder, read_answers(self.folder) + questions)
        return len(questions)

    def _more_questions(self, wanted: int) -> list[Question]:
        if not self.teacher:
            return []
        lesson = self.lesson()
        room = MAX_QUESTIONS - len(lesson.questions)
        return next_questions(lesson, self.teacher, self._spoilt_frames(), min(wanted, room))

    def notices(self) -> list[str]:
        spoilt = self._spoilt_frames()
        return self._skipped + ([spoilt_notice(spoilt)] if spoilt else [])

    def _spoilt_frames(self) -> dict[str, str]:
        if self.marker.is_view_chosen and self.view not in self._spoilt:
            self._spoilt[self.view] = spoilt_frames(self.lesson().frames(), self.view)
        painted = {frame.name for frame in self.lesson().painted}
        return {
            name: why
            for name, why in self._spoilt.get(self.view, {}).items()
            if name not in painted
        }

    def question(self) -> Question | None:
        """The first that is open in the table, or else a new one."""
        keys = {sheet.photo.key for sheet in self.sheets}
        waiting = [q for q in read_answers(self.folder) if not q.answer and q.image_key in keys]
        return next(iter(waiting or self._more_questions(1)), None)

    def answer(self, given: Question) -> None:
        """An empty answer opens the question again."""
        with self.labels:
            questions = read_answers(self.folder)
            is_it = [one.place == given.place for one in questions]
            kept = [
                replace(one, answer=given.answer) if same else one
                for one, same in zip(questions, is_it, strict=True)
            ]
            write_answers(self.folder, kept if any(is_it) else [*kept, given])

    def guess(self, sheet: Sheet) -> Mask | None:
        """What the teacher now takes for canopy, from 128 up."""
        with self._guessing:
            if self.teacher and (version := self.version()) != self._guesses[0]:
                lesson = self.lesson()
                frames = lesson.frames()
                opinion = self.teacher.opinion(frames, self.view)
                by_place = opinion.log_odds if opinion else {}
                places = zip(self.sheets, lesson.places(frames), strict=True)
                self._guesses = version, {s.id: by_place[p] for s, p in places if p in by_place}
            log_odds = self._guesses[1].get(sheet.id)
        return None if log_odds is None else (255 * sigmoid(log_odds)).astype("uint8")

    def learn(self) -> None:
        with self._learning:
            with self.labels:
                version, lesson = self.version(), self.lesson()
            if not self.marker.is_view_chosen:
                raise InputError("Say first where the camera looks from.")
            if not (self.teacher or self.no_teacher):
                raise InputError("The frames are still being looked at. Try again in a moment.")
            if not lesson.is_labelled:
                raise InputError("Nothing is labelled yet. Answer some questions, or paint.")
            if not self.learnt or self.learnt[0] != version:
                self.learnt = version, learn(lesson, self.teacher)

    def save_model(self, shown: str) -> Learnt:
        """The model of that version, if no label has changed since, under a free name."""
        with self.labels:
            if not (self.learnt and self.learnt[0] == shown == self.version()):
                raise StaleError
            path = free_model_path(self.folder)
            self.learnt[1].save(path)
            self.model_file = path
            return self.learnt[1]
