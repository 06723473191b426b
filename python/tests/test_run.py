import json
import runpy
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import isolab
import numpy
import pandas
import polars
import pytest
from polars.testing import assert_frame_equal


def test_a_dict_a_file_and_the_command_give_the_same_decisions(spec, command):
    Path("spec.yaml").write_text(json.dumps(spec))
    assert command("run", "spec.yaml", "--out", "by-command").returncode == 0
    expected = polars.read_parquet("by-command/decisions.parquet")
    assert expected.height == 8 * 2 * 3

    run = isolab.run(spec)
    assert run.folder == Path("results/study").absolute()
    assert run.report == Path("reports/study/index.html").read_text()
    assert run.summary["topology"].to_list() == ["independent", "tree", "chain"]
    assert (run.requests.height, run.questions.height) == (8 * 3, 2 * 3)
    assert_frame_equal(run.decisions, expected)
    assert_frame_equal(isolab.run(Path("spec.yaml"), out="by-file").decisions, expected)


@pytest.mark.parametrize("frame", [polars.DataFrame, polars.LazyFrame, pandas.DataFrame, list])
def test_a_data_frame_gives_what_its_file_does_and_leaves_no_copy(spec, rows, frame):
    expected = isolab.run(spec, out="file").decisions
    assert_frame_equal(isolab.run(spec, dataset=frame(rows), out="argument").decisions, expected)
    assert_frame_equal(isolab.run(spec | {"dataset": frame(rows)}, out="key").decisions, expected)
    assert not list(Path().glob("data-frame*"))


def test_a_frame_of_whole_requests_gives_what_its_file_does(model):
    def row(n, options):
        team = {"type": "choice", "instructions": "Who?", "criteria": options}
        return {"id": f"r{n}", "state": f"Ticket {n}.", "questions": {"team": team}}

    requests = [row(0, {"billing": None, "shipping": None}), row(1, {"sales": "new deals", "billing": None})]
    Path("requests.jsonl").write_text("".join(json.dumps(request) + "\n" for request in requests))
    spec = {"model": model, "dataset": "requests.jsonl", "device": "cpu"}
    expected = isolab.run(spec, out="file").decisions
    assert_frame_equal(isolab.run(spec, dataset=pandas.DataFrame(requests), out="frame").decisions, expected)
    # polars has given both rows all three options, and which were whose cannot be told.
    with pytest.raises(isolab.Error, match="JSON text"):
        isolab.run(spec, dataset=polars.DataFrame(requests), out="merged")


def test_pandas_cells_reach_the_model_as_pandas_prints_them(spec):
    cells = {
        "weight": numpy.array([0.1], dtype="float32"),
        "due": pandas.to_datetime(["2024-01-02 03:04:05"]),
        "band": pandas.cut([1], [0, 5]),
        "notes": [{"seen": pandas.NaT, "sizes": numpy.array([1.5, numpy.nan])}],
    }
    frame = pandas.DataFrame(cells | {"team": ["billing"], "late": [True]})
    isolab.run(spec | {"columns": {"state": list(cells)}}, dataset=frame, out="run")
    journal = Path("run/journal.jsonl").read_text().replace("\\n", "|").replace('\\"', "").replace(" ", "")
    assert "weight:0.1|due:2024-01-0203:04:05|band:(0,5]|notes:" in journal
    assert "seen:null,sizes:[1.5,null]" in journal.replace("|", "")


def test_a_bad_frame_is_refused_by_its_column_or_row(spec, rows):
    frame = pandas.DataFrame(rows)
    for bad, message in [
        (frame.set_axis(["text", "team", "team"], axis=1), 'two columns called "team"'),
        (frame.assign(blob=b"x"), 'column "blob": a value of type bytes'),
        (frame.assign(team="sales"), "the data frame, row 1"),
    ]:
        with pytest.raises(isolab.Error, match=message):
            isolab.run(spec, dataset=bad)


def test_a_source_that_is_a_dict_is_no_frame(spec):
    with pytest.raises(isolab.Error, match="nowhere.*easy"):
        isolab.run({"model": spec["model"], "dataset": {"jevbench": ["easy"], "tasks": "nowhere"}})


def test_a_run_is_never_judged_by_one_that_took_or_extended_its_folder(spec, rows):
    first = isolab.run(spec, overrides={"states": 3})
    second = isolab.run(spec, dataset=rows[:5], overrides={"states": 4})
    assert [run.check().findings[0]["states"] for run in (first, second)] == [3, 4]
    isolab.run(spec, dataset=rows[:5])
    with pytest.raises(isolab.Error, match="has changed"):
        second.check()


def test_the_same_frame_extends_its_run(spec, rows):
    isolab.run(spec, dataset=polars.DataFrame(rows), overrides={"states": 3})
    first = Path("results/study/journal.jsonl").read_text().splitlines()[-1]
    run = isolab.run(spec, dataset=polars.DataFrame(rows))
    assert run.summary["states"].to_list() == [8, 8, 8]
    assert first in Path("results/study/journal.jsonl").read_text()


@pytest.mark.parametrize("text", ["no", "1.10", "a: b # c", "two\nlines\u2028\x85\x7f 📦 "])
def test_text_in_a_dict_or_an_override_stays_as_it_is(spec, text):
    def recorded(out):
        return json.loads(Path(out, "manifest.json").read_text())["spec"]["questions"]["late"]["instructions"]

    isolab.run(spec, overrides={"states": 1, "questions.late.instructions": text}, out="override")
    spec["questions"]["late"]["instructions"] = text
    isolab.run(spec | {"states": 1}, out="dict")
    assert (recorded("dict"), recorded("override")) == (text, text)


def test_errors_are_the_commands_messages(spec, command):
    spec["sweep"]["topology"] = ["tre"]
    Path("spec.yaml").write_text(json.dumps(spec))
    with pytest.raises(isolab.Error) as of_file:
        isolab.run("spec.yaml")
    refused = command("run", "spec.yaml")
    assert (refused.returncode, refused.stderr) == (2, f"error: {of_file.value}\n")
    with pytest.raises(isolab.Error, match='^spec: sweep.topology.*did you mean "tree"'):
        isolab.run(spec)


def test_check_is_true_only_for_a_pass(spec, command):
    run = isolab.run(spec)
    for budgets, verdict, code in [
        ({}, "pass", 0),
        ({"chain.max_drift": 0}, "fail", 1),
        ({"sheet.flip_rate": 0.5}, "inconclusive", 3),
    ]:
        flags = [f"--budget={key}={limit}" for key, limit in budgets.items()]
        printed = command("check", run.folder, "--format=json", *flags)
        checked = run.check(budgets)
        assert (checked.verdict, bool(checked), printed.returncode) == (verdict, code == 0, code)
        assert checked.findings == json.loads(printed.stdout)["findings"]


def test_load_derives_the_tables_and_leaves_the_folder_alone(spec):
    run = isolab.run(spec, out="run")
    Path("run/summary.parquet").write_text("stale")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    loaded = isolab.load("run")
    assert_frame_equal(loaded.summary, run.summary)
    assert (loaded.report, repr(loaded)) == (run.report, repr(run))
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    with pytest.raises(isolab.Error, match="nowhere"):
        isolab.load("nowhere")


def test_load_opens_a_replay(root):
    run = isolab.load(root / "results/published/jevbench-smollm3-rest")
    assert run.decisions.height == 27


def test_a_notebook_gets_the_report_in_a_frame_that_its_text_cannot_leave(spec):
    spec["name"] = '"><b>'
    shown = isolab.run(spec, out="run")._repr_html_()
    assert shown.startswith("<iframe") and shown.count("<") == 2 and "&lt;svg" in shown


def test_other_threads_go_on_meanwhile(spec):
    """A call that held the GIL would let this thread see the journal only when it was whole."""
    worker = threading.Thread(target=isolab.run, args=[spec | {"repeats": 20}])
    journal, sizes = Path("results/study/journal.jsonl"), set()
    worker.start()
    while worker.is_alive():
        sizes.add(journal.stat().st_size if journal.exists() else 0)
        time.sleep(0.001)
    assert len(sizes) > 10


def interrupt(words):
    """Starts a process, and sends it Ctrl-C once it has recorded a request."""
    # A shell's background job ignores Ctrl-C, and the child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    journal = Path("run/journal.jsonl")
    while process.poll() is None and not (journal.exists() and "measurement" in journal.read_text()):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    return process.communicate(timeout=60)[1], process.returncode


@pytest.mark.parametrize(
    "words",
    [["-c", "import isolab; isolab.run('spec.yaml', out='run')"], ["-m", "isolab", "run", "spec.yaml", "--out=run"]],
)
def test_ctrl_c_stops_a_run_which_then_resumes(spec, words):
    Path("spec.yaml").write_text(json.dumps(spec | {"repeats": 50}))
    errors, code = interrupt([sys.executable, *words])
    assert code == -signal.SIGINT
    assert ("KeyboardInterrupt" in errors) == (words[0] == "-c")
    assert 0 < isolab.load("run").requests.height < 8 * 3 * 50

    resumed = isolab.run("spec.yaml", out="run")
    assert resumed.requests.n_unique(["topology", "state_id", "repeat"]) == 8 * 3 * 50
    assert_frame_equal(resumed.decisions, isolab.run(spec).decisions)


def test_the_readmes_example_runs(root, model, command):
    example = (root / "README.md").read_text().split("```python\n")[1].split("```")[0]
    # A folder comes before a hub id of the same name.
    shutil.copytree(model, "HuggingFaceTB/SmolLM2-360M-Instruct")
    assert command("init").returncode == 0
    Path("example.py").write_text(example)
    names = runpy.run_path("example.py")
    assert "frozen" in names["run"].summary["topology"]
