"""The selector's figures in docs/language.md.

    ./run cmake -S . -B build/tools -G Ninja -DTOPS_TESTS=ON
    ./run cmake --build build/tools --target text_tool tops-download
    ./run python bench/selector.py --tool build/tools/text_tool \\
        --calvin CALVIN_TRAIN.yaml --tasks LIBERO_GOAL/meta/tasks.jsonl \\
        --paraphrases PARAPHRASES.csv --suites libero_suite_task_map.py
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import tempfile
import time
import tomllib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml  # type: ignore[import-untyped]

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
UNKNOWN = -1
FOLDS = 5
# Model-written names of things that the lexicon does not list, so that only embeddings judge them.
UNLISTED = (
    "accordion", "binoculars", "cactus", "compass", "dictionary", "feather", "harmonica", "lantern",
    "mannequin", "padlock", "seashell", "skateboard", "thimble", "trophy", "violin", "whistle",
)  # fmt: skip

type Example = tuple[str, int]  # a text, and its task or UNKNOWN


@dataclass
class Answer:
    text: str
    truth: int
    nearest: int
    refused: bool
    seconds: float


@dataclass
class Selector:
    tool: str
    file: Path
    learning_seconds: float = 0

    def call(self, words: list[str], payload: object) -> list[dict[str, float]]:
        output = subprocess.check_output([self.tool, *words], input=json.dumps(payload), text=True)
        return list(json.loads(output))

    def learn(self, wordings: Sequence[Example]) -> None:
        """Each task's first wording stands as its own text."""
        own = {task: text for text, task in reversed(wordings)}
        began = time.perf_counter()
        listed = sorted(own.items()) + [(task, text) for text, task in wordings]
        self.call(["learn", MODEL, "0", str(self.file)], listed)
        self.learning_seconds = time.perf_counter() - began

    def learn_tasks(self, tasks: Sequence[str]) -> None:
        self.learn([(text, task) for task, text in enumerate(tasks)])

    def answer(self, examples: Sequence[Example]) -> list[Answer]:
        choices = self.call(["choose", str(self.file)], [text for text, _ in examples])
        return [
            Answer(text, truth, int(choice["nearest"]), bool(choice["refusal"]), choice["seconds"])
            for (text, truth), choice in zip(examples, choices, strict=True)
        ]


def report(name: str, answers: Sequence[Answer]) -> None:
    right = sum(not a.refused and a.nearest == a.truth for a in answers)
    refused = sum(a.refused for a in answers)
    best = sum(a.nearest == a.truth for a in answers)
    shares = {"right": right, "wrong": len(answers) - right - refused, "refused": refused}
    shares = {**shares, "best task": best} if answers[0].truth != UNKNOWN else {"refused": refused}
    figures = "  ".join(f"{key} {count / len(answers):6.1%}" for key, count in shares.items())
    print(f"{name:48}{len(answers):5}  {figures}", flush=True)


def unknown(texts: Sequence[str]) -> list[Example]:
    return [(text, UNKNOWN) for text in texts]


def is_for_design(text: str) -> bool:
    return zlib.crc32(text.encode()) % 2 == 0


def report_halves(name: str, answers: Sequence[Answer]) -> None:
    report(f"{name}, design half", [a for a in answers if is_for_design(a.text)])
    report(f"{name}, other half", [a for a in answers if not is_for_design(a.text)])
    report(f"{name}, all", answers)


def cross_validate(selector: Selector, wordings: list[Example]) -> list[Answer]:
    """The wordings are listed task by task, so dealing them out in turn stratifies the folds."""
    answers = []
    for fold in range(FOLDS):
        selector.learn([w for i, w in enumerate(wordings) if i % FOLDS != fold])
        answers += selector.answer(wordings[fold::FOLDS])
    return answers


def leave_each_out(selector: Selector, tasks: list[str], examples: list[Example]) -> list[Answer]:
    answers = []
    for left_out in range(len(tasks)):
        selector.learn_tasks(tasks[:left_out] + tasks[left_out + 1 :])
        answers += selector.answer(unknown([text for text, task in examples if task == left_out]))
    return answers


def read_suites(path: Path, known: set[str]) -> list[str]:
    """The instructions in LIBERO's task names, but for those that are known word for word."""
    names = re.findall(r'"(?:[A-Z_]+\d+_)?([a-z]+(?:_[a-z]+){2,})"', path.read_text())
    return sorted({name.replace("_", " ") for name in names} - known)


def measure_benchmarks(selector: Selector, options: argparse.Namespace) -> None:
    by_task = yaml.safe_load(options.calvin.read_text()).values()
    calvin = [(text, task) for task, texts in enumerate(by_task) for text in texts]
    report("CALVIN, out of fold", cross_validate(selector, calvin))
    print(f"  learning a fold: {selector.learning_seconds:.2f} s")

    tasks = [json.loads(line)["task"] for line in options.tasks.read_text().splitlines()]
    number = {text.removesuffix(" demo"): task for task, text in enumerate(tasks)}
    with options.paraphrases.open() as file:
        paraphrases = [(row["paraphrase"], number[row["original"]]) for row in csv.DictReader(file)]
    selector.learn_tasks(tasks)
    answers = selector.answer(paraphrases)
    report_halves("LIBERO-Goal paraphrases", answers)
    print(
        f"  learning: {selector.learning_seconds:.2f} s;"
        f" the first instruction: {answers[0].seconds * 1e3:.0f} ms;"
        f" later ones: {statistics.median(a.seconds for a in answers) * 1e3:.1f} ms"
    )
    report("unknown: CALVIN", selector.answer(unknown([text for text, _ in calvin])))
    suites = read_suites(options.suites, set(number))
    report("unknown: other LIBERO suites", selector.answer(unknown(suites)))
    swapped = {" ".join([*text.split()[:-1], name]) for text in number for name in UNLISTED}
    report(
        "unknown: last word swapped for an unlisted thing",
        selector.answer(unknown(sorted(swapped))),
    )
    report_halves("unknown: a task left out", leave_each_out(selector, tasks, paraphrases))
    report("  its own text", leave_each_out(selector, tasks, list(number.items())))


def measure_written(selector: Selector, path: Path) -> None:
    known, others = [], []
    for entry in tomllib.loads(path.read_text()).values():
        selector.learn_tasks(list(entry["tasks"]))
        by_task = enumerate(entry["tasks"].values())
        known += selector.answer([(text, task) for task, texts in by_task for text in texts])
        others += selector.answer(unknown(entry["unknown"]))
    report(f"{path.name}: paraphrases", known)
    report(f"{path.name}: unknown", others)


def measure_scale(selector: Selector, count: int) -> None:
    tasks = [f"put the {UNLISTED[i % 16]} in box {i // 16}" for i in range(count)]
    selector.learn_tasks(tasks)
    print(f"learning {count} tasks: {selector.learning_seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the selector.")
    parser.add_argument("--tool", default="text_tool")
    for name in ("calvin", "tasks", "paraphrases", "suites"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        selector = Selector(options.tool, Path(folder, "language.safetensors"))
        measure_benchmarks(selector, options)
        for path in sorted(Path(__file__).parent.glob("selector_*.toml")):
            measure_written(selector, path)
        for count in (30, 1000, 2000):
            measure_scale(selector, count)


if __name__ == "__main__":
    main()
