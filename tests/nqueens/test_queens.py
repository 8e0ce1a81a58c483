"""`cldoctor queens`, as a user runs it."""

import json
import shutil
import threading
from pathlib import Path

import pytest
from running import cldoctor, cldoctor_json, ids

from cldoctor.errors import InputError
from cldoctor.jobs.checkpoint import Checkpoint
from cldoctor.jobs.reduce_plan import ReducePlan
from cldoctor.nqueens.config import read_config
from cldoctor.nqueens.job import QueensJob
from cldoctor.testing import Fault, install_driver, times_fired

LAUNCH = "clEnqueueNDRangeKernel"
ENTRY = {"index": 0, "workgroupSize": 24, "weight": 1, "maxGlobalWorkSize": 1_000_000_000}


def config_file(tmp_path, encoding="utf-8", **change):
    path = tmp_path / "config.json"
    text = json.dumps({"deviceConfigs": [ENTRY | change]}, indent="\t")
    path.write_text(text, encoding=encoding, newline="\r\n")
    return path


def finished_checkpoint(path, n, counts):
    plan = ReducePlan(QueensJob(n, "split", {}), 0)
    with Checkpoint(path, plan) as store:
        plan.counted.add(range(plan.units))
        plan.total = counts
        store.save(threading.Lock(), final=True)
    return path


@pytest.mark.parametrize(
    ("n", "method", "counts"),
    [(1, "backtrack", (1, 1)), (3, "split", (0, 0)), (13, "split", (73712, 9233))],
)
def test_counts(n, method, counts):
    status, result = cldoctor_json("queens", n, "--method", method)
    assert (status, result["n"], result["complete"], result["matches_known"]) == (0, n, True, True)
    assert (result["solutions"], result["unique_solutions"]) == counts
    assert not ids(result, "error", "warning")


def test_the_command_line_of_nqueensfaf(tmp_path, vendors):
    install_driver(vendors, gpu="gfx1032")
    assert cldoctor("queens", "-d").stdout.startswith("[0] gfx1032")
    done = cldoctor("queens", "-g", "-c", config_file(tmp_path, "utf-16"), "-N", 13)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Solutions  73712 (matches the published count)" in done.stdout


def test_a_count_is_exact_when_one_launch_in_seven_fails(tmp_path, vendors):
    faults = [Fault(LAUNCH, action, chance=0.07, seed=3) for action in ("crash", "half")]
    library = install_driver(vendors, *faults, Fault(LAUNCH, "flip-bit", skip=5, times=1))
    config = config_file(tmp_path, maxGlobalWorkSize=24 * 60)
    status, result = cldoctor_json("queens", 13, "--method", "backtrack", "-c", config)
    assert (status, result["solutions"], ids(result)) == (0, 73712, ["job-recovered"])
    assert result["devices"][0]["ranges"] >= result["units"] / 60
    assert sum(times_fired(library)) > 1


def test_a_driver_that_never_works_gives_no_total(vendors):
    install_driver(vendors, Fault(LAUNCH, "skip"))
    status, result = cldoctor_json("queens", 3)
    assert (status, result["complete"], result["solutions"]) == (1, False, None)
    assert "device-dropped" in ids(result, "error")


def test_an_even_board_goes_on_in_the_numbering_of_the_first_release(tmp_path):
    path = shutil.copy(Path(__file__).with_name("released-16.db"), tmp_path)
    refused = cldoctor("queens", 14, "--checkpoint", path)
    assert refused.returncode == 2
    assert "This job is: queens split 3 n=14" in refused.stderr
    status, result = cldoctor_json("queens", 16, "--checkpoint", path)
    assert (status, result["solutions"], result["resumed_units"]) == (0, 14772512, 47954)


def test_a_total_beyond_64_bits_is_shown_whole(tmp_path):
    total = 2**66 + 8
    path = finished_checkpoint(tmp_path / "q.db", 30, (total, 8, 0))
    status, result = cldoctor_json("queens", 30, "--checkpoint", path)
    assert (status, result["solutions"], result["matches_known"]) == (0, total, None)
    assert result["unique_solutions"] == 2**63 + 2
    assert path.stat().st_size <= 16384


@pytest.mark.parametrize("total", [91, 100])
def test_a_wrong_total_is_not_shown(tmp_path, total):
    path = finished_checkpoint(tmp_path / "q.db", 8, (total, 4, 0))
    done = cldoctor("queens", 8, "--checkpoint", path)
    assert done.returncode == 1
    assert "The count for N=8 is wrong" in done.stdout
    assert "Solutions" not in done.stdout


def test_an_estimate_is_no_count():
    status, result = cldoctor_json("queens", 13, "--estimate")
    assert (status, result["complete"], result["solutions"]) == (0, False, None)
    assert result["estimate"]["seconds"] > 0


@pytest.mark.parametrize("args", [["0"], ["-N", "32"], ["-3"], ["eight"], [], ["8", "-N", "9"]])
def test_a_bad_size_is_named(args):
    done = cldoctor("queens", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert "board size N" in done.stderr


@pytest.mark.parametrize(("field", "value"), [("index", 1), ("workgroupSize", 1 << 20)])
def test_a_config_that_the_device_cannot_meet_names_the_field(tmp_path, field, value):
    done = cldoctor("queens", 8, "-c", config_file(tmp_path, **{field: value}))
    assert done.returncode == 2
    assert f"deviceConfigs[0].{field} is {value}" in done.stderr


def test_a_config_may_be_pasted_from_a_page(tmp_path):
    path = tmp_path / "config.json"
    path.write_text('{"deviceConfigs":\xa0[{"index": 0, "maxGlobalWorkSize": 1e9}]}', "utf-8-sig")
    assert read_config(path)[0].max_global_size == 10**9


@pytest.mark.parametrize("field", [*ENTRY, "workgroupsize"])
@pytest.mark.parametrize("value", [-1, "64", 1.5, True, None, [1]])
def test_a_bad_value_names_its_field(tmp_path, field, value):
    with pytest.raises(InputError, match=rf"deviceConfigs\[0\]\.{field}"):
        read_config(config_file(tmp_path, **{field: value}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "deviceConfigs must be a list"),
        ('{"deviceConfigs": [3]}', "must be an object"),
        ('{"deviceConfigs": [{}]}', "index is missing"),
        ('{"deviceConfigs": [{"index": 0, "index": 1}]}', "index is given twice"),
        ('{"deviceConfigs": [{"index": 0}, {"index": 0}]}', "a second time"),
        ('{"deviceConfigs": [{"index": 0, "weight": 0}]}', "weight above 0"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_config_is_refused(tmp_path, text, message):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "config.json")
