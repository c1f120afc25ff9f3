"""Write talk.mp4, a simulated handheld recording of three slides. Run `python -m examples.make_talk`."""

from pathlib import Path

from tests.helpers.example_images import SLIDE
from tests.helpers.talks import Camera, render_slide, write_video

FRAME_RATE = 4
STEPS = [
    (SLIDE, 5),
    (render_slide(1, bullet_count=2), 2),
    (render_slide(1, number="432"), 4),
    (render_slide(1, number="482"), 4),
    (SLIDE, 2),
]

if __name__ == "__main__":
    camera = Camera((960, 540), seed=2, shake=1, noise=2)
    slides = [slide for slide, seconds in STEPS for _ in range(seconds * FRAME_RATE)]
    frames = (
        camera.capture(slide, index / FRAME_RATE, speaker_x=0.25 + 0.035 * index) for index, slide in enumerate(slides)
    )
    write_video(Path(__file__).with_name("talk.mp4"), frames, FRAME_RATE, crf=25)
