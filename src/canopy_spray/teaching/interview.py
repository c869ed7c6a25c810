"""The next questions to put to the user."""

from collections.abc import Collection

from canopy_spray.formats.labels.answers import Question
from canopy_spray.teaching.lesson import Lesson
from canopy_spray.teaching.teacher.teacher import Spot, Teacher

ENOUGH_ANSWERS = 40
_SMALLEST_RADIUS_PX = 2


def next_questions(
    lesson: Lesson, teacher: Teacher, spoilt: Collection[str], count: int
) -> list[Question]:
    """The photos named in `spoilt` are asked about only if there are no others."""
    frames = lesson.frames()
    photos = dict(zip(lesson.places(frames), lesson.photos, strict=True))
    asked = [
        Spot(place, one.x_px / photo.size[0], one.y_px / photo.size[1])
        for place, photo in photos.items()
        for one in lesson.questions
        if one.image_key == photo.key
    ]
    among = [place for place, one in photos.items() if one.painted.name not in spoilt] or [*photos]
    questions = []
    for spot in teacher.ask(teacher.probe(frames), among, asked, count):
        name, (width, height) = photos[spot.frame].path.name, photos[spot.frame].size
        radius_px = max(round(spot.radius * width), _SMALLEST_RADIUS_PX)
        questions.append(Question(name, int(spot.x * width), int(spot.y * height), radius_px))
    return questions
