"""The report in a real browser."""

import shutil

import av
import numpy as np
import pytest
from browser import CHROMIUM, Browser
from command import reaching, tops, write_tasks
from reports import quick_run, write_evaluation
from writers import write_hdf5

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the path")

ODD = [
    "<script>",
    "</script><img src=x onerror=alert(1)>",
    "<!--<script> \"double\" 'single' `${1}` \\u003c &amp; {/* data */}",
    "\u202eright to left\u2028\U0001f916 \u0627\u0641\u062a\u062d \u5f00",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("odd")
    data = write_tasks(home, 4, dict.fromkeys(ODD, 1))
    folder = quick_run(*data, "--horizon", 4, out=home / "<!--<script> \"a\" 'b'", steps=400)
    videos = [{"file": "0.webm", "task": ODD[0], "instruction": ODD[1], "success": True}]
    write_evaluation(
        folder, "z", dict(zip(ODD, range(7, 11), strict=True)), title=ODD[1], videos=videos
    )
    write_evaluation(folder, "control", dict.fromkeys(ODD, 0), 50, title=ODD[2], control=True)
    write_evaluation(folder, "<script>", {"x": 1}, policy="another")
    with av.open(folder / "evaluations/0.webm", "w") as clip:
        stream = clip.add_stream("libvpx-vp9", rate=10, width=64, height=48)
        frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
        clip.mux([*stream.encode(frame), *stream.encode(frame), *stream.encode()])
    return folder


def show(browser, page, *runs, width=1280):
    summary = tops("report", *runs, "--out", page, "--threads", 1)
    browser.open(page, width)
    assert_sound(browser)
    assert [url for url in browser.requests() if not url.startswith("data:")] == [page.as_uri()]
    return summary["runs"]


def assert_sound(browser):
    assert browser.complaints() == []
    drawn = browser.evaluate("document.querySelector('main').innerHTML.replace(/data:[^\"]*/g, '')")
    assert [word for word in ("NaN", "undefined", "Infinity", "[object") if word in drawn] == []
    assert browser.texts(".chart:not(:has(svg > *)), .panel:not(:has(> :not(h3)))") == []
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_every_section_is_drawn_and_odd_text_stays_text(browser, odd_run, tmp_path):
    (summary,) = show(browser, tmp_path / "page.html", odd_run)
    charts = {"loss": 1, "idea": 1, "sources": 8, "spectrum": 2, "schedules": 2}
    assert {name: len(browser.texts(f"#{name} .chart svg")) for name in charts} == charts
    assert len(browser.texts("#loadings .cells i")) == 8
    assert len(browser.texts("#overlap .row .point.data")) == 4
    assert browser.texts(".missing") == []
    cost = np.mean([fit["cost_share"] for fit in summary["flow"]["fits"]])
    assert f"{cost:.1%}" in browser.texts("#spectrum .finding strong")

    assert browser.texts(".headline > b") == ["85%"]
    assert browser.texts("#success figcaption") == [ODD[1], f"Control{ODD[2]}"]
    assert browser.texts("h1") == [odd_run.name]
    assert browser.texts("#task option")[1:] == ODD
    for names in ("#success figure:first-child .name", "#sources figcaption", ".numbers th"):
        assert browser.texts(f"{names} bdi") == ODD
    assert browser.texts(".clip bdi") == [ODD[1], ODD[0]]
    assert "<script>.json is left out" in browser.texts(".notes")[0]
    assert len(browser.texts("script, img")) == 2  # the data and the page's own

    plays = """new Promise(done => { const v = document.querySelector('video');
        v.scrollIntoView();
        v.ontimeupdate = () => done([v.videoWidth, v.muted, v.loop, v.paused]); })"""
    assert browser.evaluate(plays) == [64, True, True, False]

    browser.evaluate("task.selectedIndex = 2; task.dispatchEvent(new Event('change'))")
    assert browser.texts("#sources figcaption") == [ODD[1]]
    assert_sound(browser)


def test_the_policy_would_stop_a_script_that_got_in(browser, odd_run, tmp_path):
    page = tmp_path / "page.html"
    tops("report", odd_run, "--out", page)
    page.write_text(page.read_text().replace("<nav>", "<script>window.ran = 1</script><nav>"))
    browser.open(page)
    assert browser.evaluate("window.ran") is None
    assert "Content Security Policy" in str(browser.complaints())


def test_runs_of_every_kind_lie_side_by_side_and_say_what_they_lack(browser, odd_run, tmp_path):
    def without(name, *files):
        return shutil.copytree(odd_run, tmp_path / name, ignore=shutil.ignore_patterns(*files))

    line = [episode | {"action": episode["action"][:, :1]} for episode in reaching(1, frames=5)]
    tiny = write_hdf5(tmp_path / "tiny.hdf5", line)
    runs = [
        odd_run,
        quick_run(tiny, "--method", "fm", out=tmp_path / "fm"),
        quick_run(tiny, "--horizon", 1, out=tmp_path / "one number"),
        without("older", "chunks.*"),
        without("tidied", "bank.*", "check*", "evaluations"),
        without("warming", "*.safetensors"),
        without("begun", "*.safetensors", "metrics.*"),
    ]
    write_evaluation(runs[1], "many", {f"task {n}": n % 11 for n in range(1000)})
    show(browser, tmp_path / "page.html", *runs, width=360)
    assert browser.texts("header h3") == [run.name for run in runs]
    assert len(browser.texts("#success .row .point")) == 1001 + 2 * 10
    for section, run, sentence in [
        ("sources", 2, "fits no source"),
        ("sources", 3, "too few"),
        ("overlap", 4, "chunks.safetensors"),
        ("sources", 5, "bank.safetensors"),
        ("success", 5, "not been evaluated"),
        ("spectrum", 6, "not fitted"),
        ("loss", 7, "no loss"),
    ]:
        assert sentence in browser.texts(f"#{section} .panel:nth-child({run}) .missing")[0]

    browser.open(tmp_path / "page.html", 1500)
    tops_of_panels = "[...document.querySelectorAll('#loss .panel')].map(p => p.offsetTop)"
    assert len(set(browser.evaluate(tops_of_panels)[:3])) == 1
    browser.evaluate("task.selectedIndex = 1; task.dispatchEvent(new Event('change'))")
    assert_sound(browser)
