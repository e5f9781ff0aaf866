"""Lines of results as their receivers read them, and the manual's recipes for TCP and MQTT."""

import contextlib
import csv
import io
import json
import os
import random
import re
import signal
import socket
import subprocess
import urllib.parse

import pytest

from support import ROOT, environment, launch
from support.display import PATIENCE, wait_for
from support.tool import reticle

BELT = "pm2dtestsrc part-size=64 ! video/x-raw,width=320,height=240"
NAMES = ['=HYPERLINK("a","b")', "-1+1", " @x", 'Maß; "1,5"\r\nPART;7\x03\u2028%41\\', "007"]
HOST = "127.0.0.1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    launch(
        "pm2dtestsrc pattern=model part-size=64 num-buffers=1 ! pngenc ! filesink location={to}",
        to=folder / "part.png",
    )
    return folder


def match(folder, *options, frames=1):
    """Return the bytes that `reticle match` prints for the belt."""
    words = ["reticle", "match", "-m", "part.png", "--source", BELT, "-n", str(frames), *options]
    done = subprocess.run(words, cwd=folder, env=environment(), capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_new_parts_and_crossings_are_those_of_the_whole_results(folder):
    line = ["--count-line", "160,0,160,240"]
    frames = json_lines(match(folder, *line, frames=40))
    parts = [{"frame": frame["frame"]} | part for frame in frames for part in frame["matches"]]
    for options, is_wanted in (
        (["--per", "new-part", "--min-age", "2"], lambda part: part["age"] == 2),
        (["--per", "crossing", *line], lambda part: "crossed" in part),
    ):
        lines = json_lines(match(folder, *options, "--fields", "frame,id,x", frames=40))
        wanted = [{key: p[key] for key in ("frame", "id", "x")} for p in filter(is_wanted, parts)]
        assert lines == wanted
        assert len({line["id"] for line in lines}) == len(lines) > 2


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_table_and_in_a_template(folder, name):
    options = [f"--model-name={name}", "--max-matches", "1"]
    table = match(folder, *options, "--format", "csv", "--separator", "semicolon").decode()
    (row,) = csv.DictReader(io.StringIO(table, newline=""), delimiter=";")
    assert row["model"] == ("'" + name if name.strip()[0] in "=-@" else name)
    assert (row["source"], float(row["score"])) == (BELT, pytest.approx(1, abs=0.05))

    (line,) = match(folder, *options, "--template", "PART;{model};{frame}").decode().splitlines()
    assert [urllib.parse.unquote(cell) for cell in line.split(";")] == ["PART", name, "0"]
    assert line.isprintable()


def test_random_formats_give_what_python_gives(folder):
    choose = random.Random(1).choice
    fields = []
    for _ in range(300):
        align, zeros = choose([("", ""), ("<", ""), (">", ""), ("", "0")])
        form = choose([".0f", ".1f", ".3f", "f", ".2e"])
        number = f"{align}{choose(['', '+'])}{zeros}{choose([14, 20])}{form}"
        text = f"{align}{choose(['', 5, 9])}{choose(['', '.2', '.9'])}s"
        fields.append(choose([("x", number), ("angle", number), ("model", text)]))
    template = ";".join(f"{{{path}:{form}}}" for path, form in fields)
    (result,) = json_lines(match(folder))
    expected = [template.format(**part) for part in result["matches"]]
    assert match(folder, "--template", template).decode().splitlines() == expected
    assert len(expected) > 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--format", "xml"], "json, csv or text"),
        (["--separator", "tab"], "--separator goes with --format csv"),
        (["--template", "{x}", "--fields", "x"], "--fields goes with"),
        (["--template", "{x}\\r\\n"], "{CR}"),
        (["--per", "crossing"], "--count-line"),
    ],
)
def test_a_mistake_in_the_lines_is_found_before_any_work(options, complaint):
    assert complaint in reticle("match", "-m", "absent.png", "absent.avi", *options, status=2)[1]


@contextlib.contextmanager
def running(words, **settings):
    """Run a program, and end it together with its children."""
    with subprocess.Popen(words, start_new_session=True, **settings) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def recipe(heading, folder, port):
    """Run the script under a heading of the manual."""
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    script = re.search(rf"(?s)### {heading}\n.*?```sh\n(.*?)```", page)[1]
    return running(["sh", "-c", script], cwd=folder, env=environment(HOST=HOST, PORT=str(port)))


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection((HOST, port), PATIENCE)
    return None


def test_a_plc_that_connects_gets_each_part_once_and_heartbeats(folder):
    port, ids, n_idle = free_port(), [], 0
    with (
        recipe("A PLC connects to the camera", folder, port),
        wait_for(lambda: connect(port)) as plc,
        plc.makefile("rb") as lines,
    ):
        while len(ids) < 3 or not n_idle:
            line = lines.readline()
            part = re.fullmatch(rb"PART;(\d{6})(;[+-]\d{4}\.\d\d){2};[+-]\d{3}\.\d\d\r\n", line)
            assert part or re.fullmatch(rb"IDLE;\d{6}\r\n", line)
            ids += [int(part[1])] if part else []
            n_idle += not part
    assert len(set(ids)) == len(ids)


def test_a_plc_that_listens_gets_a_telegram_for_each_frame(folder):
    with socket.create_server((HOST, 0)) as server:
        server.settimeout(PATIENCE)
        with recipe("The camera connects to a PLC", folder, server.getsockname()[1]):
            plc, _ = server.accept()
            with plc, plc.makefile("rb") as stream:
                first, second = stream.read(19), stream.read(19)
    (result,) = json_lines(match(folder))
    count, x, y = map(int, re.fullmatch(rb"\x02(...)(.{7})(.{7})\x03", first).groups())
    best = result["matches"][0]
    assert count == len(result["matches"])
    assert (x / 100, y / 100) == pytest.approx((best["x"], best["y"]), abs=0.0051)
    assert re.fullmatch(rb"\x02[\d+-]{17}\x03", second)


def test_a_subscriber_of_a_mosquitto_broker_gets_each_part(folder, tmp_path):
    port, settings = free_port(), tmp_path / "mosquitto.conf"
    settings.write_text(f"listener {port} {HOST}\nallow_anonymous true\nlog_type subscribe\n")
    subscribe = ["mosquitto_sub", "-h", HOST, "-p", str(port), "-t", "line/#", "-C", "8"]
    with running(["/usr/sbin/mosquitto", "-c", settings], stderr=subprocess.PIPE) as broker:
        wait_for(lambda: connect(port)).close()
        with running(subscribe, stdout=subprocess.PIPE) as subscriber:
            assert any(b"line/#" in line for line in broker.stderr)
            with recipe("MQTT", folder, port):
                messages = json_lines(subscriber.communicate(timeout=PATIENCE)[0])
    assert len({message["id"] for message in messages}) == 8
    first = json_lines(match(folder, "--per", "new-part", "--fields", "id,model,x,y,angle"))
    assert messages[: len(first)] == first[:8]
