import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import isolab
import pytest

REQUEST = {
    "state": {"note": "The parcel 📦 is late.", "order": 12345678901234567890123},
    "questions": {
        "late": {"type": "noul", "instructions": "Is it late?"},
        "team": {"type": "choice", "instructions": "Who?", "criteria": {"shipping": None, "billing": None}},
    },
}


@pytest.mark.parametrize("options", [{}, {"topology": "sheet", "size": 1, "precision": "int8", "temperature": 2.5}])
def test_a_model_answers_as_the_command_does(model, command, options):
    Path("request.json").write_text(json.dumps(REQUEST))
    flags = [f"--{key}={value}" for key, value in options.items()]
    expected = json.loads(command("ask", "--model", model, "--trace", *flags, "request.json").stdout)
    reply = isolab.Model(model, trace=True, **options).ask(REQUEST)
    assert (reply["answers"], reply["x_trace"]) == (expected["answers"], expected["x_trace"])


def test_threads_get_the_answers_that_one_does(model):
    loaded = isolab.Model(model, device="cpu")
    requests = [REQUEST | {"state": f"Ticket {n}."} for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = [reply["answers"] for reply in pool.map(loaded.ask, requests)]
    assert together == [loaded.ask(request)["answers"] for request in requests]


def test_a_profile_brings_its_model_and_questions(spec, rows, command):
    spec |= {"sweep": {"topology": ["tree", {"frozen": {"share": 0.5}}]}, "baseline": {"topology": "tree"}}
    run = isolab.run(spec, out="run")
    assert command("calibrate", "run", "--where=topology=frozen", "--out=profile.json").returncode == 0
    measured = run.decisions.filter(topology="frozen", question_id="late").row(0, named=True)
    state = rows[int(measured["state_id"].removeprefix("row-")) - 1]["text"]
    reply = isolab.Model(profile=Path("profile.json")).ask({"state": state})
    assert reply["answers"]["late"]["noul"] == pytest.approx(measured["probabilities"][0], abs=1e-6)


def test_bad_options_and_requests_are_errors_that_name_the_cause(model):
    with pytest.raises(isolab.Error, match="precison.*precision"):
        isolab.Model(model, precison="int8")
    with pytest.raises(isolab.Error, match="'tre'.*tree"):
        isolab.Model(model, topology="tre")
    with pytest.raises(isolab.Error, match="questions"):
        isolab.Model(model).ask({"state": "No questions."})
