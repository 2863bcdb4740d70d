"""Downloads and the cache, against a small hub on loopback and against huggingface_hub."""

import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download
from text_tool import Failure, text_tool

NAME = "org/model"
COMMIT = "ab" * 20
FILES = {"config.json": b'{"size": 1}', "model.safetensors": bytes(range(256)) * 400}


def checksum(name):
    data = FILES[name]
    if name == "model.safetensors":
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """The hub sends the weights' requests on to its store, which is a second server."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Authorization"]))
        name = self.path.rsplit("/", 1)[1]
        if name not in FILES:
            return self.reply(404, {}, b"")
        headers = {"X-Repo-Commit": server.commit, "ETag": f'"{checksum(name)}"'}
        if server.store and name == "model.safetensors":
            headers |= {"X-Linked-ETag": headers["ETag"], "ETag": '"of the redirect"'}
            headers |= {"X-Linked-Size": len(FILES[name]), "Location": f"{server.store.url}/{name}"}
            return self.reply(302, headers, b"")
        return self.reply(200, headers if server.store else {}, FILES[name])

    do_HEAD = do_GET

    def reply(self, status, headers, body):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(self.server.damage(body))

    def log_message(self, *_):
        pass


def serve(store=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.store, server.requests, server.commit, server.damage = store, [], COMMIT, lambda b: b
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = serve(serve())
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    for each in (server, server.store):
        each.shutdown()
        each.server_close()


def fetch(file, model=NAME, **variables):
    return text_tool("hub", model, file, **variables)[0]


def stored(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


@pytest.mark.parametrize("file", FILES)
def test_huggingface_hub_finds_our_download(hub, tmp_path, file):
    path = fetch(file)
    assert path == hf_hub_download(NAME, file, cache_dir=tmp_path / "hub", local_files_only=True)
    blob = tmp_path / "hub/models--org--model/blobs" / checksum(file)
    assert blob.samefile(path)
    assert blob.read_bytes() == FILES[file]
    assert len(stored(tmp_path)) == 3


def test_we_find_huggingface_hubs_download_without_the_network(hub, tmp_path):
    path = hf_hub_download(
        NAME, "config.json", cache_dir=tmp_path / "other", endpoint=hub.url, token=False
    )
    hub.requests.clear()
    assert fetch("config.json", HF_HUB_CACHE=tmp_path / "other") == path
    assert hub.requests == []


def test_the_cache_lies_under_the_usual_folders(hub, tmp_path):
    unset = {"HF_HOME": None, "XDG_CACHE_HOME": None, "HOME": tmp_path}
    assert fetch("config.json", **unset).startswith(f"{tmp_path}/.cache/huggingface/hub/")
    unset["XDG_CACHE_HOME"] = "~/x"
    assert fetch("config.json", **unset).startswith(f"{tmp_path}/x/huggingface/hub/")


def test_a_models_files_come_from_one_commit(hub):
    fetch("config.json")
    fetch("model.safetensors")
    assert hub.requests[-1][0] == f"/{NAME}/resolve/{COMMIT}/model.safetensors"


def test_the_token_goes_to_the_hub_and_not_to_its_store(hub, tmp_path):
    (tmp_path / "token").write_text("saved\n")
    fetch("config.json")
    assert {token for _, token in hub.requests} == {"Bearer saved"}
    hub.requests.clear()
    fetch("model.safetensors", HF_TOKEN="given")
    assert {token for _, token in hub.requests} == {"Bearer given"}
    assert {token for _, token in hub.store.requests} == {None}


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize(
    ("damage", "cause"), [(lambda b: b[:-3], "missing|remaining"), (lambda b: b[::-1], "checksum")]
)
def test_a_bad_download_leaves_nothing(hub, tmp_path, file, damage, cause):
    hub.damage = hub.store.damage = damage
    with pytest.raises(Failure, match=f"{file} of {NAME}.*({cause})"):
        fetch(file)
    assert stored(tmp_path) == []
    hub.damage = hub.store.damage = lambda body: body
    assert fetch(file)


def test_an_answer_without_a_proper_commit_is_refused(hub, tmp_path):
    hub.commit = "../" + "a" * 37
    with pytest.raises(Failure, match="not from a model hub"):
        fetch("config.json")
    assert stored(tmp_path) == []


def test_a_missing_file_is_named(hub):
    with pytest.raises(Failure, match=r"absent\.txt of org/model.*404.*check the name"):
        fetch("absent.txt")


def test_an_unreachable_hub_names_the_file_and_the_remedies(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(Failure, match=r"config\.json of org/model.*folder.*--text-model none"):
        text_tool("learn", NAME, 0, tmp_path / "out", given=[[0, "wave"]])


def test_offline_uses_the_cache_alone(hub):
    path = fetch("config.json")
    hub.requests.clear()
    assert fetch("config.json", HF_HUB_OFFLINE=1) == path
    with pytest.raises(Failure, match="HF_HUB_OFFLINE"):
        fetch("model.safetensors", HF_HUB_OFFLINE="true")
    assert hub.requests == []


@pytest.mark.parametrize("model", ["./absent", "/absent", "a/b/c", "a/..", "a b", "a/", "a?b"])
def test_a_missing_folder_is_not_looked_for_on_the_hub(hub, model):
    with pytest.raises(Failure, match="neither a folder nor"):
        fetch("config.json", model)
    assert hub.requests == []


def test_a_folder_is_used_as_it_is(hub, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "weights").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert fetch("config.json", tmp_path) == f"{tmp_path}/config.json"
    with pytest.raises(Failure, match=r"weights: it is a Git LFS pointer.*git lfs pull"):
        fetch("weights", tmp_path)
    with pytest.raises(Failure, match=r"vocab\.txt: No such file"):
        fetch("vocab.txt", tmp_path)
    assert hub.requests == []
