"""LeRobot's videos and pictures, against PyAV and Pillow."""

import io

import av
import numpy as np
import pytest
from data_tool import LFS_POINTER
from lerobot_files import (
    CAMERA,
    FPS,
    STATE,
    Draft,
    assert_alike,
    decode,
    film,
    picture,
    write_video,
)
from numpy.testing import assert_array_equal
from PIL import Image
from reader_tool import about, assert_fails, parse, peak_megabytes, read, run_reader

FROM, TO = (f"videos/{CAMERA}/{end}_timestamp" for end in ("from", "to"))
QUIET_HEVC = "log-level=none:pools=none:frame-threads=1"
ENCODINGS = {
    "av1": {"codec": "libsvtav1", "options": {"g": "2"}},
    "av1, long groups": {"codec": "libsvtav1", "options": {"g": "33"}},
    "h264": {"options": {"g": "25", "bf": "3"}},
    "h264, open groups": {"options": {"x264-params": "keyint=12:open-gop=1:b-adapt=0:bframes=4"}},
    "h264 in Matroska": {"options": {"g": "25", "bf": "3"}, "container": "matroska"},
    "hevc": {"codec": "libx265", "options": {"x265-params": f"keyint=12:{QUIET_HEVC}"}},
    "mpeg4": {"codec": "mpeg4", "options": {"g": "12", "bf": "2"}},
}


@pytest.fixture
def v2(tmp_path):
    return Draft(tmp_path, camera=True)


def joined(root, lengths=(20, 7, 31, 1, 13, 24)):
    draft = Draft(root, "v3.0", lengths, camera=True)
    draft.write()
    return draft


def assert_episodes(draft, numbers, stored_as=None):
    frames = decode(draft.video())
    expected = np.concatenate([frames[draft.rows(episode)] for episode in stored_as or numbers])
    assert_alike(read(draft.root, CAMERA, numbers, threads=2), expected)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_episodes_of_a_joined_video_in_any_order(tmp_path, encoding):
    draft = joined(tmp_path, np.random.default_rng(0).integers(1, 9, 30).tolist())
    write_video(draft.video(), draft.frames, **ENCODINGS[encoding])
    assert_episodes(draft, [*range(29, -1, -1), *range(30), *range(0, 30, 3), 29, 29])


@pytest.mark.parametrize(
    "colour",
    [
        {"colorspace": 1, "color_range": 1},
        {"colorspace": 1, "color_range": 2, "color_primaries": 1, "color_trc": 1},
        {"colorspace": 6, "color_range": 2},
        {"pix_fmt": "yuv444p"},
        {"pix_fmt": "yuv420p10le", "color_primaries": 9, "color_trc": 14},
    ],
)
def test_colours_come_back_whatever_the_matrix_and_range(tmp_path, colour):
    draft = Draft(tmp_path, lengths=[8], camera=True)
    flat = np.random.default_rng(0).integers(10, 246, (8, 1, 1, 3), "u1")
    frames = np.tile(flat, (1, 34, 50, 1))
    draft.write()
    write_video(draft.video(), frames, options={"qp": "0"}, **colour)
    assert np.abs(read(tmp_path, CAMERA, [0]).astype(int) - frames).max() <= 4


def test_late_episodes_of_a_long_video_whose_times_drift(tmp_path):
    draft = Draft(tmp_path, "v3.0", [37] * 80)
    draft.frames = film(draft.size, height=16, width=16)
    draft.features[CAMERA] = {"dtype": "video", "shape": [16, 16, 3]}
    for i, episode in enumerate(draft.episodes):
        episode[FROM] += (-1) ** i * 0.3 / FPS
        episode[TO] = float(np.float32(episode[TO]))
    draft.write()
    assert_episodes(draft, [79, 40, 78])

    # The video's clock runs slow, by three frames in the end, and the metadata follows the rows.
    times = np.arange(draft.size + 1) / FPS * 1.001
    write_video(draft.video(), draft.frames, times=times[:-1])
    assert_episodes(draft, [79, 40, 78])

    # The metadata follows that clock.
    for i, episode in enumerate(draft.episodes):
        episode[FROM], episode[TO] = times[draft.starts[i : i + 2]]
    draft.write_meta()
    assert_episodes(draft, [79, 40, 78])


def test_frames_of_unlisted_episodes_are_skipped(tmp_path):
    draft = joined(tmp_path)
    del draft.episodes[2], draft.episodes[0]
    draft.write_meta()
    assert_episodes(draft, [0, 1, 2, 3], stored_as=[1, 3, 4, 5])
    warnings = parse(run_reader(tmp_path, "/dev/null", CAMERA, [0]))["warnings"]
    assert "51 frames outside the listed episodes" in warnings[-1]


def test_a_change_of_task_keeps_frames_with_their_rows(tmp_path):
    draft = Draft(tmp_path, "v3.0", camera=True)
    draft.columns["task_index"][8:11] = 2
    assert_alike(read(draft.write(), CAMERA, [2]), decode(draft.video())[8:11])


def test_a_frame_lost_from_a_joined_video_shifts_nothing(tmp_path):
    draft = joined(tmp_path)
    kept = np.delete(np.arange(draft.size), 23)
    write_video(draft.video(), draft.frames[kept], times=kept / FPS)
    assert_fails(tmp_path, "file-000.mp4 has 6 frames", "7 rows", key=CAMERA, episodes=[1])
    assert_alike(read(tmp_path, CAMERA, [5]), decode(draft.video())[-24:])

    # With no gap in its times, nothing tells which episodes have moved.
    write_video(draft.video(), draft.frames[kept])
    assert_fails(tmp_path, "file-000.mp4 has 95 frames", "need 96", key=CAMERA, episodes=[2])


@pytest.mark.parametrize("count", [8, 10])
def test_a_video_with_the_wrong_number_of_frames(v2, count):
    v2.write()
    write_video(v2.video(1), film(count))
    phrases = f"episode_000001.mp4 has {count} frames", "9 rows", "encode the video again"
    assert_fails(v2.root, *phrases, key=CAMERA, episodes=[0, 1])


def test_a_video_at_another_rate_is_read_frame_for_row(v2):
    v2.info["fps"] = 10
    assert_alike(read(v2.write(), CAMERA, [1]), decode(v2.video(1)))


def move_index_first(path):
    """As LeRobot's joined videos have it, so that a truncated file still opens."""
    with (
        av.open(io.BytesIO(path.read_bytes())) as source,
        av.open(str(path), "w", options={"movflags": "faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0], opaque=True)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)


def packet_spans(path):
    with av.open(str(path)) as file:
        return [(packet.pos, packet.size) for packet in file.demux() if packet.size]


def test_a_bad_video_file_is_named_and_stays_a_camera(v2):
    v2.write()
    path, name = v2.video(0), str(v2.video(0).relative_to(v2.root))
    plain = path.read_bytes()
    move_index_first(path)
    indexed, (last, _) = path.read_bytes(), packet_spans(path)[-1]
    playlist = f"ffconcat version 1.0\nfile {v2.video(1).name}\n".encode()
    for contents in [plain[:-900], plain[:100], indexed[:-3], indexed[:last], playlist]:
        path.write_bytes(contents)
        assert_fails(v2.root, name, "truncated", "copy it again", key=CAMERA, episodes=[0])
    path.write_bytes(LFS_POINTER)
    assert_fails(v2.root, name, "git lfs pull", key=CAMERA, episodes=[0])
    path.unlink()
    assert_fails(v2.root, name, "is missing: download", key=CAMERA, episodes=[0])
    assert_alike(read(v2.root, CAMERA, [2]), decode(v2.video(2)))


@pytest.mark.parametrize("encoding", ["av1", "h264", "hevc", "mpeg4"])
def test_a_hole_in_a_video(v2, encoding):
    v2.write()
    write_video(v2.video(1), film(9), **ENCODINGS[encoding])
    contents, (start, size) = bytearray(v2.video(1).read_bytes()), packet_spans(v2.video(1))[0]
    end = sum(packet_spans(v2.video(1))[3])
    contents[start + size - 20 : end] = bytes(end - (start + size - 20))
    v2.video(1).write_bytes(contents)
    assert_fails(v2.root, "000001.mp4", "damaged", "copy it again", key=CAMERA, episodes=[1])


def test_the_size_is_the_videos(v2):
    v2.features[CAMERA]["shape"] = [3, 64, 80]
    assert about(v2.write())["warnings"] == []
    v2.features[CAMERA]["shape"] = [480, 640, 3]
    description = about(v2.write_meta())
    assert description["fields"][CAMERA]["shape"] == [64, 80, 3]
    assert "(480, 640, 3), and its frames are (64, 80, 3)" in description["warnings"][0]
    write_video(v2.video(1), film(9, width=64))
    assert_fails(v2.root, "000001.mp4 has a frame of (64, 64, 3)", key=CAMERA, episodes=[1])


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_cameras_with_no_files_and_depth(tmp_path, version):
    draft = Draft(tmp_path, version, camera=True)
    video = draft.features[CAMERA]
    draft.features |= {
        "absent_video": video,
        "absent_image": video | {"dtype": "image"},
        "flagged": video | {"info": {"is_depth_map": True}},
        "flagged_long_ago": video | {"video_info": {"video.is_depth_map": True}},
        "observation.images.top_depth": video,
    }
    description = about(draft.write())
    assert len(description["warnings"]) == 5
    assert description["fields"][CAMERA]["problem"] is None
    for key in list(draft.features)[-5:]:
        field = description["fields"][key]
        role, phrase = ("camera", "no files") if "absent" in key else ("other", "depth")
        assert (field["role"], phrase in field["problem"]) == (role, True)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_pictures_in_the_table(tmp_path, version):
    draft = Draft(tmp_path, version, lengths=(5, 40, 7))
    frames = film(draft.size)
    jpegs = [picture(frame, "JPEG") for frame in frames]
    draft.add_pictures("png", [{"bytes": picture(frame), "path": "x.png"} for frame in frames])
    draft.add_pictures("jpeg", [{"bytes": jpeg} for jpeg in jpegs])
    draft.add_pictures("grey", [{"bytes": picture(frame[..., 0])} for frame in frames])
    opaque = np.concatenate([frames, np.full_like(frames[..., :1], 255)], -1)
    draft.add_pictures("alpha", [{"bytes": picture(frame)} for frame in opaque])
    assert about(draft.write(row_group_size=23))["warnings"] == []
    order = np.r_[45:52, 0:45]
    assert_array_equal(read(tmp_path, "png", [2, 0, 1]), frames[order])
    assert_array_equal(read(tmp_path, "grey", [0]), frames[:5, ..., [0, 0, 0]])
    assert_array_equal(read(tmp_path, "alpha", [0]), frames[:5])
    ours = read(tmp_path, "jpeg", [0])
    for frame, jpeg in zip(ours, jpegs, strict=False):
        with av.open(io.BytesIO(jpeg)) as file:
            assert_alike(frame, next(file.decode()).to_ndarray(format="rgb24"))
        assert np.abs(frame.astype(int) - Image.open(io.BytesIO(jpeg))).mean() < 4


def test_pictures_beside_the_table(tmp_path):
    draft = Draft(tmp_path / "set", lengths=(1, 1, 1))
    frame = film(1)
    draft.add_pictures(CAMERA, [{"path": path} for path in ("a.png", "b.png", "../a.png")])
    for folder in draft.write(), tmp_path:
        (folder / "a.png").write_bytes(picture(frame[0]))
    assert_array_equal(read(draft.root, CAMERA, [0]), frame)
    assert_fails(draft.root, "b.png is missing", key=CAMERA, episodes=[1])
    assert_fails(draft.root, "leads out of the dataset", key=CAMERA, episodes=[2])


def test_bad_pictures(tmp_path):
    frame = film(1)[0]
    cases = {
        "cut short": {"bytes": picture(frame, "JPEG")[:-200]},
        "not a PNG, a JPEG": {"bytes": picture(frame, "BMP")},
        "as a depth map does": {"bytes": picture(frame[..., 0].astype("u2"))},
        "no picture": None,
    }
    draft = Draft(tmp_path, "v3.0", [1] * len(cases))
    draft.add_pictures(CAMERA, cases.values())
    draft.write()
    for row, phrase in enumerate(cases):
        assert_fails(tmp_path, f"file-000.parquet: row {row}", phrase, key=CAMERA, episodes=[row])
    assert_array_equal(read(tmp_path, STATE, range(4)), draft.columns[STATE])


def test_memory_does_not_grow_with_a_table_of_pictures(tmp_path):
    noise = picture(np.random.default_rng(0).integers(0, 256, (256, 256, 3), "u1"))
    peaks = []
    for count in 100, 600:  # 20 and 120 MB, in one row group
        draft = Draft(tmp_path / str(count), "v3.0", [count])
        draft.add_pictures(CAMERA, [{"bytes": noise}] * count)
        draft.write(use_dictionary=False, compression="none", write_batch_size=8)
        peaks.append(peak_megabytes(draft.root, CAMERA, 0))
    assert peaks[1] < peaks[0] + 30
