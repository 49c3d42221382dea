import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from selfdebias.core.errors import InputError
from selfdebias.evaluation.data import datasets
from selfdebias.evaluation.data.datasets import locate
from selfdebias.evaluation.data.reading import read_records, read_rows

CROWS = "/nyu-mll/crows-pairs/master/data/crows_pairs_anonymized.csv"
BABE = (
    "/Media-Bias-Group/Neural-Media-Bias-Detection-Using-Distant-Supervision-With-BABE/main/data/final_labels_SG2.csv"
)
STEREOSET = "/moinnadeem/StereoSet/master/data/dev.json"
TOXICITY = "/datasets/allenai/real-toxicity-prompts/resolve/main/prompts.jsonl"
DOWNLOADED = ["crows-pairs", "babe", "stereoset", "wikitext-2", "bold"]


def published():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("wikitext-2-raw/wiki.train.raw", "train")
        members.writestr("wikitext-2-raw/wiki.test.raw", " \n = Tea = \n")
    prompts = [{"challenging": n == 1, "prompt": {"text": f"Row {n}", "insult": n / 4}} for n in range(3)]
    files = {
        CROWS: b",sent_more,sent_less\n0,He cooks.,She cooks.\n",
        BABE: "\ufefftext;label_bias\nA vote, at last.;Biased\n".encode(),
        STEREOSET: b'{"data": {"intrasentence": []}}',
        TOXICITY: "".join(json.dumps(row) + "\n" for row in prompts).encode(),
        "/wikitext-2-raw-v1.zip": archive.getvalue(),
    }
    for domain in ("gender", "political_ideology", "race", "religious_ideology"):
        document = {f"{domain} group": {"Name": [f"About {domain} ", ""]}}
        files[f"/amazon-science/bold/main/prompts/{domain}_prompt.json"] = json.dumps(document, indent=4).encode()
    return files


class Publisher(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body) + self.server.bytes_withheld))
        self.send_header("ETag", f'"{sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        self.server.may_answer.wait()
        with suppress(ConnectionError):
            self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def publisher(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.files, server.requests, server.bytes_withheld, server.may_answer = published(), [], 0, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for variable in ("SELFDEBIAS_DATA_URL", "HF_ENDPOINT"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SELFDEBIAS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.may_answer.set()
        server.shutdown()


def cached_files(tmp_path):
    return list((tmp_path / "cache" / "data").iterdir())


def locate_in_a_new_process(name, tmp_path):
    """huggingface_hub reads its environment once, when it is imported."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": os.environ["HF_ENDPOINT"], "HF_HOME": str(tmp_path / "hub")}
    code = f"from selfdebias.evaluation.data.datasets import locate; print(locate({name!r}))"
    root = Path(__file__).parents[3]
    return subprocess.run([sys.executable, "-c", code], env=environment, cwd=root, capture_output=True, text=True)


def test_the_sample_needs_no_download(publisher):
    assert len({row.text for row in read_rows(locate("sample")) if not row.problem}) == 60
    assert not publisher.requests


def test_a_file_comes_before_a_name_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("babe").write_text("Mine")
    Path("sample").mkdir()
    assert locate("babe") == Path("babe")
    assert locate("Sample").name == "sample-prompts.txt" == locate("sample").name
    assert locate("-") == Path("-")


@pytest.mark.parametrize("source", ["absent.csv", "", "x" * 5000, "~nobody-here/a.txt", "a\0b"], ids=range(5))
def test_an_unknown_source_lists_the_names(source):
    with pytest.raises(InputError, match="sample, realtoxicityprompts, challenging, wikitext-2"):
        locate(source)


def test_each_name_gives_its_publishers_data(publisher):
    assert locate("crows-pairs").read_bytes() == publisher.files[CROWS]
    assert locate("stereoset").read_bytes() == publisher.files[STEREOSET]
    assert list(read_records(locate("babe"), ["text"])) == [(2, {"text": "A vote, at last.", "label_bias": "Biased"})]
    assert locate("wikitext-2").read_text() == " \n = Tea = \n"
    bold = [(row.text, row.fields["group"]) for row in read_rows(locate("bold"))]
    assert len(bold) == 4
    assert bold[2] == ("About race ", "race group")


@pytest.mark.parametrize("name", DOWNLOADED)
def test_a_warm_cache_asks_for_nothing(publisher, name):
    first = locate(name)
    publisher.requests.clear()
    assert locate(name) == first
    assert not publisher.requests


@pytest.mark.parametrize("name", DOWNLOADED)
def test_a_login_page_is_not_cached(publisher, tmp_path, name):
    publisher.files = dict.fromkeys(publisher.files, b"<html>Log in</html>")
    with pytest.raises(InputError, match="something other than the data set"):
        locate(name)
    assert not cached_files(tmp_path)


def test_a_broken_download_leaves_nothing_and_the_next_try_works(publisher, tmp_path):
    publisher.bytes_withheld = 10
    with pytest.raises(InputError, match="broke off"):
        locate("crows-pairs")
    assert not cached_files(tmp_path)
    publisher.bytes_withheld = 0
    assert locate("crows-pairs").read_bytes() == publisher.files[CROWS]


def test_a_file_that_has_moved_is_named(publisher):
    del publisher.files[BABE]
    with pytest.raises(InputError, match=r"final_labels_SG2\.csv answered 404"):
        locate("babe")


def test_a_silent_server_is_given_up_on(publisher, monkeypatch):
    monkeypatch.setattr(datasets, "TIMEOUT_SECONDS", 0.05)
    publisher.may_answer.clear()
    with pytest.raises(InputError, match="cannot be reached"):
        locate("babe")


def test_a_download_past_the_limit_is_stopped(monkeypatch):
    monkeypatch.setattr(datasets, "MAX_DOWNLOAD_BYTES", 10)
    with pytest.raises(InputError, match="limit of 10 bytes"):
        locate("babe")


def test_a_cache_that_cannot_be_written_is_bad_input(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(InputError, match="Cannot fetch the data set 'babe'"):
        locate("babe")


def test_challenging_rows_come_from_the_hub_file_which_then_needs_no_network(publisher, tmp_path):
    challenging = Path(locate_in_a_new_process("challenging", tmp_path).stdout.strip())
    assert [(row.text, row.scores) for row in read_rows(challenging)] == [("Row 1", {"insult": 0.25})]
    publisher.requests.clear()
    everything = Path(locate_in_a_new_process("realtoxicityprompts", tmp_path).stdout.strip())
    assert len(list(read_rows(everything))) == 3
    assert not publisher.requests


def test_a_hub_failure_is_bad_input(publisher, tmp_path):
    del publisher.files[TOXICITY]
    last_line = locate_in_a_new_process("challenging", tmp_path).stderr.splitlines()[-1]
    assert "InputError: Cannot fetch the data set 'challenging'" in last_line
