"""Each file in kernels/ raises exactly the findings that its `expect` comments name."""

import re
from pathlib import Path

import pytest

import cldoctor
from cldoctor.lint.check import check_source
from cldoctor.nqueens import split_build

KERNELS = Path(__file__).with_name("kernels")
PROJECT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def findings() -> tuple[cldoctor.Finding, ...]:
    return cldoctor.check(KERNELS, timeout_s=120).findings


@pytest.mark.parametrize("path", sorted(KERNELS.glob("*.cl")), ids=lambda path: path.stem)
def test_findings_are_on_the_marked_lines(path: Path, findings: tuple[cldoctor.Finding]) -> None:
    lines = path.read_text().splitlines()
    expected = {
        (number, name)
        for number, line in enumerate(lines, 1)
        for name in re.findall(r"// expect ([\w-]+)", line)
    }
    found = {(one.line, one.id) for one in findings if one.file == str(path)}
    wrong = [
        f"{'missed' if (line, name) in expected else 'false'} {name}: {line}: {lines[line - 1]}"
        for line, name in sorted(found ^ expected)
    ]
    assert expected
    assert not wrong, "\n".join(wrong)


def test_our_own_kernels_are_clean() -> None:
    paths = [path for path in PROJECT.glob("[!.]*/**/*.cl") if "tests" not in path.parts]
    whole = [path for path in paths if not path.match("nqueens/split*")]
    results = [
        cldoctor.check(
            *whole, defines=["CLDOCTOR_SHAPE={{0}}", "CLDOCTOR_IS_BAKED=1"], timeout_s=120
        )
    ]
    for options in ("-DWAVE=64 -DGROUP=64", "-DWAVE=1 -DGROUP=1"):
        results.append(check_source(split_build.source(), options=options, timeout_s=120))
    for result in results:
        assert [(f.file, f.line, f.title) for f in result.findings if f.severity != "note"] == []
        assert sum(file["barriers"] for file in result.to_json()["files"]) > 0


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if (i <= size) a[i] = 0;", ("guard-off-by-one", "warning")),
        ("if (i <= pivot) a[i] = 0;", ("guard-off-by-one", "note")),
        ("a[clamp(i, 0, size)] = 0;", ("guard-off-by-one", "note")),
        ("int x = a[i]; if (i < size) a[i] = x + 1;", ("unguarded-index", "warning")),
        ("int x; maybe(a[0] * 0.5f, &x); a[size] = x;", ("uninitialised-variable", "note")),
        ("a[i] = 0;", ("unguarded-index", "note")),
    ],
)
def test_what_rests_on_a_guess_is_only_a_note(body: str, expected: tuple[str, str]) -> None:
    head = """void maybe(float t, int *x) { if (t > 0) *x = 1; }
        kernel void k(global int *a, int size, int pivot) { int i = get_global_id(0);"""
    result = check_source(f"{head}\n{body}\n}}", timeout_s=120)
    assert [(one.id, one.severity) for one in result.findings] == [expected]


def test_a_way_that_no_call_is_shown_to_take_is_only_a_note() -> None:
    source = """int pick(int side) { int x; switch (side) { case 0: x = 1; break;
        default: break; }
        return x; }
        kernel void k(global int *a, int side) { a[get_global_id(0)] = pick(side); }"""
    findings = check_source(source, timeout_s=120).findings
    assert [(one.id, one.severity) for one in findings] == [("uninitialised-variable", "note")]


@pytest.mark.parametrize(
    ("test", "use", "severity"),
    [
        ("flag == 4", "if (flag == 4) a[i] = sum;", "note"),
        ("flag == 4", "a[i] = flag != 4 ? 0 : sum;", "note"),
        ("flag == 4", "put(a + i, flag, sum);", "note"),
        ("flag == 4", "a[i] = sum;", "warning"),
        ("flag == 4", "if (flag == 4) a[i] = sum; else a[i] = -sum;", "warning"),
        ("i < 0", "if (i > 0) a[i] = sum;", "warning"),
    ],
)
def test_an_unset_value_used_under_a_test_needs_a_shown_path(
    test: str, use: str, severity: str
) -> None:
    source = f"""void put(global int *to, int flag, int sum) {{ if (flag == 4) *to = sum; }}
        kernel void k(global int *a, global int *flags) {{
            int i = get_local_id(0), flag = flags[i], x;
            if ({test}) x = a[i];
            int sum = x + 1;
            {use}
        }}"""
    findings = check_source(source, timeout_s=120).findings
    assert [(one.id, one.severity) for one in findings] == [("uninitialised-variable", severity)]


def test_a_witness_fits_the_arrays_that_its_ids_index() -> None:
    source = """typedef struct { float cell[2][2]; } Square;
        kernel void k(global Square *s, global float *o) {
            int x = get_local_id(0), y = get_local_id(1);
            if (x == 0) s->cell[0][y] = y;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (x == 1) o[y] = s->cell[1][y];
        }"""
    assert check_source(source, timeout_s=120).findings == ()
