"""GST_DEBUG=pm2d*:6 follows a search stage by stage."""

import json
import re

from support import launch, run

STAGE = re.compile(
    r"pm2dmatch .* frame 0: ([a-z ]+)(?:, level (\d))?: "
    r"(\d+) in, (\d+) out, work ([\d.]+), ([\d.]+) ms"
)


def test_the_log_has_each_stage_with_its_counts_and_time(tmp_path):
    launch(
        "pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location={at}/part.png",
        at=tmp_path,
    )
    line = "pm2dtestsrc num-buffers=1 ! pm2dspread ! pm2dmatch model={at}/part.png"
    line += " ! resultjson ! fdsink"
    done = run(line, env={"GST_DEBUG": "pm2d*:6", "GST_DEBUG_NO_COLOR": "1"}, at=tmp_path)
    log = done.stderr.decode()
    stages = STAGE.findall(log)
    names = list(dict.fromkeys(stage[0] for stage in stages))
    assert names[:4] == ["pyramid", "top level", "descent", "fit"]
    assert names[-1] == "refinement"
    assert int(stages[-1][3]) == len(json.loads(done.stdout)["matches"]) > 4
    assert sum(float(stage[5]) for stage in stages) > 0
    assert re.search(r"pm2dspread .* frame 0: done in [\d.]+ ms", log)
    assert done.stdout == launch(line, at=tmp_path)


def test_the_log_names_the_kernel_that_raised_an_error(tmp_path):
    launch(
        "videotestsrc num-buffers=1 pattern=white ! pngenc ! filesink location={at}/blank.png",
        at=tmp_path,
    )
    line = "pm2dtestsrc num-buffers=1 ! pm2dmatch model={at}/blank.png ! fakesink"
    done = run(line, env={"GST_DEBUG": "pm2dmatch:2", "GST_DEBUG_NO_COLOR": "1"}, at=tmp_path)
    assert re.search(r"WARN +pm2dmatch \S*train\.c:\d+:.*too few edges", done.stderr.decode())
