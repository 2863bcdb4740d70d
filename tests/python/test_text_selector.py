"""Which task an instruction selects, and which instructions are refused."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file
from text_tool import MODEL, Failure, link_model, replace_file, text_tool

SHARED = Path(__file__).parents[3] / "shared/data"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared/data")

TASKS = [
    "put the apple in the left box",
    "put the apple in the right box",
    "open the fridge",
    "turn on the lamp",
    "put the red block on the blue block",
    "put the spoon on the towel",
    "screw the nozzle onto the hose",
    "turn the dial to 90",
]


def learn(path, tasks, more=(), model=MODEL, seed=0):
    text_tool("learn", model, seed, path, given=[*enumerate(tasks), *more])
    return path


def select(path, texts, **variables):
    choices = text_tool("choose", path, given=texts, **variables)
    return [None if choice["refusal"] else choice["nearest"] for choice in choices]


def refusal(path, text):
    return text_tool("choose", path, given=[text])[0]["refusal"]


@pytest.fixture(scope="module")
def language(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("language") / "file", TASKS, [(3, "Let there be light")])


def test_paraphrases_select_their_task(language):
    expected = {
        "could you drop the apple into the box on the left?": 0,
        "the fruit goes in the right-hand container": 1,
        "pull the refrigerator open": 2,
        "won't you open the fridge": 2,
        "the fridge isn't open yet": 2,
        "I want the light on": 3,
        "stack the red cube on the blue one": 4,
        "pick up the spoon and gently lay it on top of the cloth": 5,
        "please screw the nozzle on the hose": 6,
    }
    assert dict(zip(expected, select(language, list(expected)), strict=True)) == expected


def test_near_misses_are_refused(language):
    texts = [
        "close the fridge",
        "turn off the lamp",
        "unscrew the nozzle from the hose",
        "don't open the fridge",
        "do not open the fridge yet",
        "the fridge is not to be opened yet",
        "open the window",
        "put the banana in the left box",
        "put the apple in the middle box",
        "put the blue block on the red block",
        "put the towel on the spoon",
        "put the spoon under the towel",
        "take the spoon off the towel",
        "open the fridge and wipe the floor",
        "turn the dial to -90",
        "turn the dial to 45",
        "open the fridge" + " please" * 300 + " not",
        "what is the capital of France?",
        "?!",
        "sing",
    ]
    accepted = zip(texts, select(language, texts), strict=True)
    assert [text for text, task in accepted if task is not None] == []


def test_a_refusal_lists_the_nearest_tasks(language):
    assert "no task; the nearest: 'open the fridge', '" in refusal(language, "close the fridge")
    message = refusal(language, "put the apple in the box")
    assert "several tasks alike" in message
    assert TASKS[0] in message
    assert TASKS[1] in message
    assert "has 8 tasks, so it needs an instruction" in refusal(language, "")
    assert "longer than 8192 bytes" in refusal(language, "x" * 8193)
    assert "碗" * 60 in refusal(language, "碗" * 100)


def test_known_wordings_need_no_model(language, tmp_path):
    texts = ["  OPEN the_fridge! ", "let there be light.", TASKS[1]]
    assert select(language, texts, TOPS_TEXT_MODEL=tmp_path / "absent") == [2, 3, 1]
    with pytest.raises(Failure, match=r"needs the text model.*absent.*TOPS_TEXT_MODEL"):
        select(language, ["open up the fridge"], TOPS_TEXT_MODEL=tmp_path / "absent")


def test_the_nearest_wording_is_given(language):
    texts = ["please let there be light", "switch on the lamp"]
    wordings = [choice["wording"] for choice in text_tool("choose", language, given=texts)]
    assert wordings == ["Let there be light", "turn on the lamp"]


def test_another_model_is_noticed(language, tmp_path):
    folder = link_model(tmp_path / "model")
    assert select(language, ["open up the fridge"], TOPS_TEXT_MODEL=folder) == [2]
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[len(weights) * 3 // 4 // 4 * 4] ^= 1
    replace_file(folder / "model.safetensors", weights)
    with pytest.raises(Failure, match="not the model that this policy was trained with"):
        select(language, ["open up the fridge"], TOPS_TEXT_MODEL=folder)


def test_a_model_folder_is_found_from_elsewhere(tmp_path, monkeypatch):
    link_model(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    path = learn(tmp_path / "file", ["open the door"], model="model")
    monkeypatch.chdir("/")
    assert select(path, ["please open the door", "", "open the window"]) == [0, 0, None]


def test_a_task_that_names_no_thing_takes_little_else(tmp_path):
    path = learn(tmp_path / "file", ["wave", "pick_and_place"])
    texts = ["please wave", "pick it up and put it down", "hello", "yes", "pick it up"]
    assert select(path, texts) == [0, 1, None, None, None]


def test_the_seed_decides_the_bits(tmp_path):
    files = [learn(tmp_path / str(i), TASKS[:2], seed=seed) for i, seed in enumerate([1, 1, 2])]
    assert files[0].read_bytes() == files[1].read_bytes() != files[2].read_bytes()


def test_the_stored_classifiers_tell_the_wordings_apart(language):
    tensors = load_file(language)
    inputs = np.pad(tensors["language.embeddings"], [(0, 0), (0, 1)], constant_values=1)
    assert len(np.unique(tensors["language.classifiers"], axis=0)) == 5
    for member in tensors["language.classifiers"]:
        first, second = member[: 64 * 385].reshape(64, 385), member[64 * 385 :].reshape(-1, 65)
        logits = np.maximum(inputs @ first.T, 0) @ second[:, :-1].T + second[:, -1]
        assert list(logits.argmax(axis=1)) == [*range(len(TASKS)), 3]


def test_a_tag_on_every_task_is_passed_over(tmp_path):
    path = learn(tmp_path / "file", ["fold the towel take7", "wipe the table take7"])
    choices = text_tool("choose", path, given=["fold the bath towel", "fold the bath towel take7"])
    assert [choice["refusal"] for choice in choices] == [None, None]
    assert choices[0]["confidence"] == pytest.approx(choices[1]["confidence"], abs=0.01)


def test_other_languages_match_known_wordings_only(tmp_path):
    path = learn(tmp_path / "file", ["lege den Apfel in die Schale", "拿起红色方块"])
    texts = ["Lege den Apfel in die Schale!", "拿起红色方块。"]
    texts += ["lege den Apfel in die Tasse", "拿起蓝色方块"]
    assert select(path, texts) == [0, 1, None, None]


def test_without_a_model(tmp_path):
    path = learn(tmp_path / "file", ["Stop!", "stop?", "open the door"], [(2, "pull")], "none")
    texts = ["Stop!", "stop?", "stop", "PULL", "open the dor"]
    assert select(path, texts, HF_HOME=tmp_path, HF_HUB_OFFLINE=1) == [0, 1, None, 2, None]
    assert "several tasks alike" in refusal(path, "stop")
    assert "the nearest: 'open the door'" in refusal(path, "open the dor")


def test_one_task_without_text_needs_no_model(tmp_path):
    path = learn(tmp_path / "file", [""], model=tmp_path / "absent")
    assert select(path, ["", None]) == [0, 0]
    assert "leave the instruction out" in refusal(path, "push")


@pytest.mark.parametrize("text", ["close", "Close."])
def test_one_text_for_two_tasks_is_an_error(tmp_path, text):
    with pytest.raises(Failure, match="a wording of two tasks, 'close' and 'open'"):
        learn(tmp_path / "file", ["open", "close"], [(0, text)], "none")


def test_the_most_tasks(tmp_path):
    path = learn(tmp_path / "file", [f"bin {i}" for i in range(100_000)], model="none")
    assert select(path, ["Bin 99999", "bin 100000"]) == [99_999, None]


@needs_shared
def test_calvin_wordings_that_were_held_out(tmp_path):
    by_task = yaml.safe_load((SHARED / "instructions/calvin_train.yaml").read_text()).values()
    more = [(task, text) for task, texts in enumerate(by_task) for text in texts[2:-1:3]]
    path = learn(tmp_path / "file", [texts[0] for texts in by_task], more)
    choices = text_tool("choose", path, given=[texts[1] for texts in by_task])
    assert sum(choice["nearest"] == task for task, choice in enumerate(choices)) >= 32


@needs_shared
def test_a_sample_of_libero_paraphrases(tmp_path):
    lines = (SHARED / "libero_goal/meta/tasks.jsonl").read_text().splitlines()
    tasks = [json.loads(line)["task"] for line in lines]
    with (SHARED / "instructions/libero_goal_paraphrases.csv").open() as file:
        rows = list(csv.DictReader(file))[::30]
    chosen = select(learn(tmp_path / "file", tasks), [row["paraphrase"] for row in rows])
    truth = [tasks.index(row["original"] + " demo") for row in rows]
    right = sum(a == b for a, b in zip(chosen, truth, strict=True))
    assert right >= 0.65 * len(rows)  # bench/selector.py measures them all
    assert len(rows) - right - chosen.count(None) <= 0.03 * len(rows)
