"""dnfr: compared with its NumPy reference, reading edge lists, and finding flaws."""

import json

import numpy as np
import pytest

from kit import dnfr_reference as reference
from support import ROOT, failure, surfaces, warned_results
from support.frames import source, through

GOLDEN = json.loads((ROOT / "tests" / "kit" / "dnfr-golden.json").read_text(encoding="utf-8"))
EDGES = [(0, 2), (1, 2), (2, 3), (11, 0), (4, 4)]
STATE = np.random.default_rng(5).uniform(-3, 3, (3, 1, 12))
INSIDE = np.pad(np.ones((surfaces.HEIGHT - 20, surfaces.WIDTH - 20), bool), 10)


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("case", GOLDEN["cases"], ids=lambda case: case["name"])
def test_the_golden_cases_give_their_recorded_results(tmp_path, backend, case, precision):
    state = np.array(
        [[case[name]] for name in ("phase", "epi", "vf")], f"f{int(precision[1:]) // 8}"
    )
    np.savetxt(tmp_path / "edges", np.reshape(case["edges"], (-1, 2)), "%d")
    line = f"dnfr symmetric={case['symmetric']} scale-by-vf={case['scale_by_vf']} "
    line += " ".join(f"w-{name}={weight}" for name, weight in case["weights"].items())
    results = [through(tmp_path, state, f"{line} edges={tmp_path}/edges")]
    if grid := case.get("grid"):
        state = state.reshape(3, grid["height"], grid["width"])
        results.append(through(tmp_path, state, f"{line} graph=grid{grid['connectivity']}"))
    for result in results:
        assert reference.case_error(case, result.ravel()) <= GOLDEN["tolerance"][precision]


@pytest.mark.parametrize(
    ("settings", "dtype", "turn", "weights"),
    [
        ("", "f4", 2 * np.pi, {"phase": 1}),
        ("", "u1", 256, {"phase": 1}),
        ("input=phase", "i2", 65536, {"phase": 1}),
        ("input=epi", "u1", None, {"epi": 1}),
        ("input=epi w-topo=2 scale-by-vf=true", "f4", None, {"topo": 2}),
    ],
)
def test_the_input_property_says_what_a_single_channel_holds(
    tmp_path, backend, settings, dtype, turn, weights
):
    frame = np.random.default_rng(1).uniform(0, 60, (7, 9)).astype(dtype)
    values = frame.ravel().astype(float)
    state = (values * 2 * np.pi / turn, 0 * values) if turn else (0 * values, values)
    expected = reference.dnfr(
        reference.grid_edges(9, 7),
        *state,
        np.ones(63),
        reference.Weights(**weights),
        symmetric=True,
    )
    ours = through(tmp_path, frame, f"dnfr {settings}", "f4")
    np.testing.assert_allclose(ours.ravel(), expected, atol=1e-5)


def test_a_nan_reaches_only_the_nodes_that_depend_on_it(tmp_path, backend):
    state = np.random.default_rng(1).uniform(-1, 1, (3, 9, 40))
    state[0, 4, 20] = state[1, 7, 7] = np.nan
    affected = np.argwhere(np.isnan(through(tmp_path, state, "dnfr"))).tolist()
    assert affected == [[3, 20], [4, 19], [4, 20], [4, 21], [5, 20]]


def rows(pattern):
    return "".join(pattern.format(*edge, i=i) for i, edge in enumerate(EDGES))


@pytest.mark.parametrize(
    "text",
    [
        rows("{} {}\n").rstrip().encode(),
        ("\ufeffsource,target,weight\r\n" + rows("{},{},0.5\r\n")).encode(),
        ("von;nach;Länge\n" + rows("{};{};1,5\n")).encode("latin-1"),
        ("# Nodes: 12\n# From\tTo\n\n" + rows("{}\t{}\n\n")).encode(),
        ("% directed\n" + rows("  {}   {} {{'weight': 2}}\n")).encode(),
        ('"from","to"\n' + rows('"{}", "{}" # a link\n')).encode(),
        (",source,target\n" + rows("{i},{},{}\n")).encode(),
        ("Id,Target,Source\n" + rows("{i},{1},{0}\n")).encode(),
        ('"","a","b"\n' + rows('"{i}",{},{}\n')).encode(),
        rows("{:.18e} {:.18e}\n").encode(),
        rows("{}\t{}\r\n").encode("utf-16"),
        rows("{},{}\r").encode(),
        rows("'{}', '{}'\n").encode(),
        ("source target\n" + rows("{},{}\n")).encode(),
        # A label may hold a separator, a comment marker, a quote or a line break.
        *(
            ("link name,source,target\n" + rows(label + ",{},{}\n")).encode()
            for label in [
                "north pipe",
                "3 4",
                "a;b",
                '"a, ""b"""',
                "50% valve",
                "pipe #3",
                '"#3"',
                "file://a/b",
                '5" pipe',
                '"open',
                '"two\nlines"',
                "#N/A",
                "",
            ]
        ),
        ("label\tkind\tsource\ttarget\n" + rows("north pipe\tsteel\t{}\t{}\n")).encode(),
        ("load %;source;target\n" + rows("1,5;{};{} # a link\n")).encode(),
        ("#,source,target\n" + rows("{i},{},{}\n")).encode(),
        ("x," * 20 + "source,target\n" + rows("7," * 20 + "{},{}\n")).encode(),
        ("Pipes 2024\n\nsource,target\n" + rows("{},{}\nsource,target\n")).encode(),
        (",0,1\n" + rows("{i},{},{}\n")).encode(),
        rows(",{},{}\n").encode(),
        ("#N/A values are left out\n#TODO! 3 more\n#####\n" + rows("{},{}\n#7,8\n")).encode(),
    ],
    ids=lambda text: repr(text[:32]),
)
def test_edge_lists_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "edges").write_bytes(text)
    expected = reference.dnfr(EDGES, *STATE[:, 0], reference.Weights(phase=1))
    ours = through(tmp_path, STATE, f"dnfr edges={tmp_path}/edges")
    np.testing.assert_allclose(ours[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"0 1\n# none\n3 12\n", "line 3: node 12 is outside the frame"),
        (b"0 1\n-1 2\n", "line 2: node -1 is outside"),
        (b"0 1\n1 99999999999999999999\n", "line 2: node 1e+20 is outside"),
        (b"a,b\r\n0,1.5\r\n", 'line 2: "1.5" is not a whole number'),
        (b"0;1\n2;3,5\n", 'line 2: "3,5" is not a whole number'),
        (b"0 1\nnan nan\n", 'line 2: "nan" is not a whole number'),
        (b"0 1\n2\n", "line 2: an edge needs a source and a target"),
        (b"ann bob\nbob eve\n", "line 2: the nodes are not whole numbers"),
        (b"\x93NUMPY\x01\x00", "it is not a text file"),
        (b"source,target\n0,1\n#N/A,2\n", 'line 3: "#N/A" is not a whole number'),
        (b"#REF!,#REF!\n0,1\n", 'line 1: "#REF!" is not a whole number'),
        (b"0;1\n2;#DIV/0!\n", 'line 2: "#DIV/0!" is not a whole number'),
        (b"0\t1\n#WERT!\t2\n", 'line 2: "#WERT!" is not a whole number'),
        (b"0 1\n#NAME? 2\n", 'line 2: "#NAME?" is not a whole number'),
        (b'a,b\n"#N/A","#N/A"\n0,1\n', 'line 2: "#N/A" is not a whole number'),
        (b",source,target\n,#N/A,2\n", 'line 2: "#N/A" is not a whole number'),
        (b"label,source,target\nnorth pipe,x,2\nb,0,1\n", 'line 2: "x" is not a whole number'),
        (b'0,1,"two\nlines"\n1,x\n', 'line 3: "x" is not a whole number'),
        (b"x,1\n0,1\n", 'line 1: "x" is not a whole number'),
        (b"%%MatrixMarket matrix\n1 2\n", "line 1: this is a Matrix Market file"),
        (None, "No such file"),
    ],
)
def test_a_bad_edge_is_named_with_its_line(tmp_path, text, complaint):
    if text:
        (tmp_path / "links.csv").write_bytes(text)
    line = f"{source(tmp_path, STATE)} ! dnfr edges={tmp_path}/links.csv ! fakesink"
    assert f"links.csv: {complaint}" in failure(line)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("label,source,target\n#3,7,8\n" + rows("a,{},{}\n"), "line 2 looks like a row"),
        (rows("{},{}\n") + "###,2\n", "line 6 looks like a row"),
        ("Id,Target,Source\n-,node,node\n" + rows("{i},{1},{0}\n"), "line 2 is skipped"),
        ("label,u,v\n" + rows("a,{},{}\n") + "Total,18,11\n", "line 7 is skipped"),
        (rows('{},{},"\n'), "line 1 opens a quote"),
        (rows("{};{}\n").replace("11", "11.000"), "line 4 has a node that ends in .000"),
    ],
)
def test_a_line_with_two_possible_meanings_gets_a_warning(tmp_path, text, complaint):
    (tmp_path / "links.csv").write_text(text)
    line = f"dnfr edges={tmp_path}/links.csv"
    _, (warning,) = warned_results(f"{source(tmp_path, STATE)} ! {line}")
    assert f"links.csv: {complaint}" in warning
    expected = reference.dnfr(EDGES, *STATE[:, 0], reference.Weights(phase=1))
    np.testing.assert_allclose(through(tmp_path, STATE, line)[0], expected, atol=1e-12)


def test_a_file_with_no_edges_gets_a_warning(tmp_path):
    (tmp_path / "links.csv").write_text("source,target\n")
    _, (warning,) = warned_results(f"{source(tmp_path, STATE)} ! dnfr edges={tmp_path}/links.csv")
    assert "links.csv has no edges" in warning


def test_two_channels_are_refused(tmp_path):
    assert "2 channels" in failure(f"{source(tmp_path, STATE[:2])} ! dnfr ! fakesink")


def test_flaws_stand_out_of_a_wrapped_phase_map_where_a_laplacian_sees_the_wraps(tmp_path, backend):
    frame = surfaces.phase_map(seed=2)
    flaws = [surfaces.distance_to(pit) for pit in surfaces.PITS] + [surfaces.distance_to_scratch()]
    flawless = INSIDE & (np.min(flaws, axis=0) > 6)
    ours = np.abs(through(tmp_path, frame, "dnfr", "f4"))
    line = "conv3x3 kernel=laplace ! video/x-scalar,format=F32"
    laplacian = np.abs(through(tmp_path, frame, line, "f4"))
    assert all(ours[distance < 2].max() > 4 * ours[flawless].max() for distance in flaws)
    assert laplacian[flawless].max() > 4 * laplacian[flaws[0] < 2].min()
    assert (laplacian[flawless] > 30000).mean() > 0.03


def test_forks_and_kinks_stand_out_of_stripes(tmp_path, backend):
    ours = np.abs(through(tmp_path, surfaces.stripes(seed=2), "dnfr input=orientation", "f4"))
    forks, kink = (
        [surfaces.distance_to(f) for f in surfaces.FORKS],
        abs(surfaces.X - surfaces.KINK_X),
    )
    background = ours[INSIDE & (np.min([*forks, kink], axis=0) > 15)].max()
    assert all(ours[distance < 6].max() > 3 * background for distance in forks)
    assert np.where(kink < 5, ours, 0).max(axis=1)[10:-10].min() > background
