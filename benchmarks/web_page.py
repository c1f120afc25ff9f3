"""Time from a drop of photos to their PDF in the web page, beside `scunwarp unwarp`. Both include start-up.

usage: python -m benchmarks.web_page [--count N] [--photo FILE]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.helpers.browser import CHROMIUM, CHROMIUM_FLAGS, download_file, drop_files

COMMAND = [sys.executable, "-m", "scunwarp"]


def time_command(photo_directory, output_path):
    start = time.perf_counter()
    subprocess.run([*COMMAND, "unwarp", photo_directory, "-o", output_path], check=True, capture_output=True)
    return time.perf_counter() - start


def time_page(page, photo_directory):
    """Return the seconds from the drop to the first outline and the first result, and from the start to the PDF."""
    start = time.perf_counter()
    with subprocess.Popen([*COMMAND, "web", "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(next(word for word in server.stdout.readline().split() if word.startswith("http")))
            page.locator("#welcome").wait_for()
            drop_time = time.perf_counter()
            drop_files(page, photo_directory)
            page.get_by_label("Searchable text").select_option("")
            seconds = []
            for selector in ("#editor polygon", "#result"):
                page.locator(selector).wait_for()
                seconds.append(time.perf_counter() - drop_time)
            download_file(page, "PDF").path()
            return *seconds, time.perf_counter() - start
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=8, help="number of copies of the photo")
    parser.add_argument("--photo", type=Path, default=Path(__file__).parents[1] / "examples" / "photo.jpg")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        photo_directory = Path(directory, "photos")
        photo_directory.mkdir()
        for index in range(arguments.count):
            shutil.copy(arguments.photo, photo_directory / f"{index}{arguments.photo.suffix}")
        command_seconds = time_command(photo_directory, Path(directory, "talk.pdf"))
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS).new_page()
        page.set_default_timeout(0)
        cells = [f"{seconds:.1f} s" for seconds in (*time_page(page, photo_directory), command_seconds)]
    print("| photos | first outline | first result | PDF, page | PDF, command |\n|---|---|---|---|---|")
    print(f"| {arguments.count} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
