"""Time measuring a 12-megapixel board photo, from file to features, against decoding it."""

import sys
import tempfile
import timeit
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from canopy_spray.pruning.shade import measure
from canopy_spray.pruning_assessment.photos import read_board_photo
from canopy_spray.pruning_assessment.pictures import board_preview

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from shadow_boards import board_photo

SHADOW_RATE = 0.4


def main():
    cv2.setNumThreads(1)
    photo = board_photo(SHADOW_RATE, size=(4000, 3000))[0]
    sensor_noise = np.random.default_rng(0).integers(0, 6, photo.shape, np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "board.jpg")
        cv2.imwrite(str(path), cv2.add(photo, sensor_noise), [cv2.IMWRITE_JPEG_QUALITY, 92])

        def with_preview():
            image = read_board_photo(path)
            cv2.imencode(".jpg", board_preview(image, measure(image)))

        found = measure(read_board_photo(path)).features.shadow_rate
        if abs(found - SHADOW_RATE) > 0.01:
            sys.exit(f"measured {found:.3f} on a board of {SHADOW_RATE}")
        jobs = lambda: cv2.imread(str(path)), lambda: measure(read_board_photo(path)), with_preview
        rounds = [[1000 * timeit.timeit(job, number=1) for job in jobs] for _ in range(9)]
    decode_ms, measure_ms, preview_ms = map(median, zip(*rounds, strict=True))
    print(
        f"measure {measure_ms:.0f} ms, decode {decode_ms:.0f} ms: {measure_ms / decode_ms:.2f}x "
        f"({preview_ms / decode_ms:.2f}x with the preview)"
    )


if __name__ == "__main__":
    main()
