"""Clean up after a parent that is killed outright: `python watchdog.py FOLDER`.

The parent holds our input open, so its end is the parent's death. A parent that finishes kills us.
This runs as a script, so that it starts in milliseconds.
"""

import shutil
import sys
from contextlib import suppress


def kill_users_of(folder: str) -> None:
    import psutil

    users = []
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if any(folder in word for word in words) and process != psutil.Process():
            with suppress(psutil.Error):
                process.suspend()  # or make starts another compiler while we list its children
                users += [process, *process.children(recursive=True)]
    for process in users:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    sys.stdin.read()
    kill_users_of(sys.argv[1])
    shutil.rmtree(sys.argv[1], ignore_errors=True)
