"""An episode as an MP4 file."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tops import Error
from tops.eval.libero.cameras import Picture
from tops.eval.rollout import Outcome
from tops.eval.simulator import Episode


def video_name(episode: Episode, outcome: Outcome) -> str:
    return f"{episode.task}-{episode.number:02}-{outcome.ending.name.lower()}.mp4"


def find_ffmpeg() -> str:
    program = shutil.which("ffmpeg")
    if program is None:
        raise Error("--videos needs ffmpeg on the path")
    return program


def write_video(path: Path, frames: Sequence[Picture], fps: float) -> None:
    height, width, _ = frames[0].shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
    encoding = "-c:v h264 -b:v 1M -pix_fmt yuv420p"
    command = [find_ffmpeg(), "-v", "error", "-y", *source.split(), *encoding.split()]
    pixels = b"".join(frame.tobytes() for frame in frames)
    done = subprocess.run([*command, path.absolute()], input=pixels, capture_output=True)
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())
        raise Error(f"ffmpeg could not write {path}: {reason}")
