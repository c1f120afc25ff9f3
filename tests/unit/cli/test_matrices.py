"""Matrices as people type and save them give the right values, or an error that names the cause."""

import io
import json
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scunwarp import GeometryError, Homography, InputError, LimitError, NotFoundError
from scunwarp.cli.matrices import MAX_FILE_BYTES, parse_matrix, read_matrix

MATRIX = np.array([[1.5, -0.25, 10], [0, 2, -3.5], [0.00001, 0, 1]])
AFFINE = Homography(MATRIX[:2])
ROWS = ["1.5,-0.25,10", "0,2,-3.5", "1E-05,0,1"]
CSV = "\n".join(ROWS)
AFFINE_CSV = "\n".join(ROWS[:2])


def save_with_numpy(save, array=MATRIX, **options):
    file = io.BytesIO()
    save(file, array, **options)
    return file.getvalue()


def save_with_opencv(suffix, **matrices):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, matrix in matrices.items():
        storage.write(name, matrix)
    return storage.releaseAndGetString().encode()


def add_index(rows, labels):
    return "\n".join(f"{label},{row}" for label, row in zip(labels, rows, strict=True))


TEXTS = {
    "commas": ",".join(ROWS),
    "commas and spaces": ", ".join(ROWS),
    "spaces": " ".join(ROWS).replace(",", " "),
    "spaces between rows": " ".join(ROWS),
    "semicolons between rows": ";".join(ROWS),
    "assignment": "H = " + ", ".join(ROWS),
    "quotes": f"'{','.join(ROWS)}'",
    "matlab": f"H = [{'; '.join(ROWS)}];".replace(",", " "),
    "opencv cout": "[" + ";\n ".join(ROWS).replace(",", ", ") + "]",
    "print": str(MATRIX),
    "print of a vector": str(MATRIX.ravel()),
    "repr": repr(MATRIX.astype(np.float32)),
    "repr of a vector": repr(MATRIX.ravel()),
    "list of NumPy scalars": str([list(row) for row in MATRIX]),
    "code": f"H = np.array({MATRIX.tolist()}, np.float32)  # from camera 2",
    "np.matrix": f"matrix({MATRIX.tolist()})",
    "tensor": f"tensor({MATRIX.tolist()}, device='cuda:0', dtype=torch.float64)",
    "homography": repr(Homography(MATRIX)),
    "typographic minus": ",".join(ROWS).replace("-", "−"),
    "css matrix3d": "matrix3d(1.5, 0, 0, 0.00001, -0.25, 2, 0, 0, 0, 0, 1, 0, 10, -3.5, 0, 1)",
}
FILES = {
    **{name: text.encode() for name, text in TEXTS.items()},
    "npy": save_with_numpy(np.save),
    "npy batch of one": save_with_numpy(np.save, MATRIX[None]),
    "savetxt": save_with_numpy(np.savetxt, header="3 by 3, from camera 2"),
    "json": json.dumps(MATRIX.tolist(), indent=2).encode(),
    "json strings": json.dumps(MATRIX.astype(str).tolist()).encode(),
    "json with a height": json.dumps({"w": 4, "h": 3, "M": MATRIX.tolist()}).encode(),
    "estimate": json.dumps({"file": "#1.jpg", "size": [4, 3], "homography": MATRIX.tolist()}, indent=1).encode(),
    **{f"opencv {suffix}": save_with_opencv(suffix, H=MATRIX) for suffix in (".yml", ".xml", ".json")},
    "excel": (CSV + "\n,,\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "excel, offset": (",,,\n" + add_index(ROWS, ["", "", ""])).encode(),
    "excel in German": CSV.replace(",", ";").replace(".", ",").encode(),
    "excel in French, as Unicode text": CSV.replace(",", "\t").replace(".", ",").encode("utf-16"),
    "decimal commas and spaces": CSV.replace(",", " ").replace(".", ",").encode(),
    "quoted decimal commas": b'"1,5","-0,25",10\n0,2,"-3,5"\n"1,0E-05",0,1',
    "title and header": f"Caméra 2,,\n\nx,y,w\n{CSV}".encode("cp1252"),
    "title above a literal": f"Homography:\n{MATRIX}".encode(),
    "pandas": (",0,1,2\n" + add_index(ROWS, "012")).encode(),
    "pandas without index": f"0,1,2\n{CSV}".encode(),
    "pandas without header": add_index(ROWS, "012").encode(),
    "pandas print": ("  0 1 2\n" + add_index(ROWS, "012").replace(",", " ")).encode(),
    "R": ('"","V1","V2","V3"\n' + add_index(ROWS, ['"1"', '"2"', '"3"'])).encode(),
    "row labels": add_index(ROWS, "xyw").encode(),
    "named elements": f"h11,h12,h13,h21,h22,h23,h31,h32,h33\n{','.join(ROWS)}".encode(),
    "one value per line": CSV.replace(",", "\n").encode(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_read_matrix_parses_typed_text(name):
    np.testing.assert_allclose(read_matrix(TEXTS[name]), MATRIX)


@pytest.mark.parametrize("name", FILES)
def test_read_matrix_parses_file(name, tmp_path):
    (tmp_path / "m").write_bytes(FILES[name])
    np.testing.assert_allclose(read_matrix(tmp_path / "m"), MATRIX)


@pytest.mark.parametrize(
    "text",
    [
        ",".join(ROWS[:2]),
        AFFINE_CSV + "\n\n",
        AFFINE_CSV.replace("\n", "\r\r\n"),
        f"x,y,offset\n{AFFINE_CSV}",
        f"Camera 2,,\n{AFFINE_CSV}",
        ",0,1,2\n" + add_index(ROWS[:2], "01"),
        str(MATRIX[:2]),
        "matrix(1.5, 0, -0.25, 2, 10, -3.5)",
        "transform: matrix(1.5,0,-.25,2,10,-3.5);",
        'transform="matrix(1.5 0 -0.25 2 10 -3.5)"',
    ],
)
def test_parse_matrix_reads_affine_forms(text):
    assert parse_matrix(text) == AFFINE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5\t0\t1,200\n0\t1\t0", 1200),
        ('1,0,"1,200.50"\n0,1,0', 1200.5),
        ("1,5;0;1.200\n0;1;0", 1200),
        ("1,5;0;1,200\n0;1;0", 1.2),
        ("1;0;1\u202f200\n0;1;0", 1200),
        ("1,0,1.200\n0,1,0", 1.2),
        ("0,1,2\n-1,0,9\n0,0,1", 2),
    ],
)
def test_parse_matrix_resolves_ambiguity_from_other_cells(text, expected):
    assert abs(parse_matrix(text).matrix[0, 2]) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,O,0\n0,1,0\n0,0,1", "'O'"),
        (b"l,O,0\n0,1,0\n0,0,1", "'l,O,0'"),
        (b"1,0,0\n0,1,0\nO,O,l", "'O'"),
        (b"1,0\n0,1\n5,5", r"2 \+ 2 \+ 2"),
        (b"[[1, 0], [0, 2], [5, 7]]", r"2 \+ 2 \+ 2"),
        (b"1 0; 0 2; 5 7", r"2 \+ 2 \+ 2"),
        (b"[1 0\n0 2\n5 7]", r"2 \+ 2 \+ 2"),
        (b",0,1\n0,1,0\n1,0,2\n2,5,7", r"2 \+ 2 \+ 2"),
        (b",x,y\n0,1,0\n1,0,2\n2,5,7", "index"),
        (b"1,0,0,0\n1,0\n0,0,1", r"4 \+ 2 \+ 3"),
        (b"2\n0.1\n0.3\n2\n5\n7", r"1 \+ 1"),
        (b"1\t0\t1,200\n0\t1\t0\n0\t0\t1", "'1,200' is ambiguous"),
        (b'2,0,"-1,200"\n0,2,0\n0,0,1', "Write -1.2000 or -1200"),
        (b"1;0;1.200\n0;1;0\n0;0;1", "'1.200' is ambiguous"),
        (b"1.5;0;0,25\n0;1;0\n0;0;1", "decimal marks"),
        (b"0,1,2\n2.0,0.1,5.0\n0.2,2.0,7.0", "header"),
        (b"a,b,c,d,e,f\n2,0,0,2,5,7", "row-major"),
        (b"w,y,x\n5,0,2\n7,2,0\n1,0,0", "row-major"),
        (b"ans =\n\n 1.0e+03 *\n\n 0.02 0 1.2\n 0 0.02 0.7", "scales"),
        (b"NA,NA,NA\n0,2,5\n1,0,1", "NA"),
        (b"null null null\n0 2 5\n1 0 1", "null"),
        (b"#REF!,0,5\n0,1,0\n0,0,1", "#REF!"),
        (b"#N/A,#N/A,#N/A\n0,1,0\n0,0,1", "#N/A"),
        (b"error,0,5\n0,1,0\n0,0,1", "error"),
        (b",,\n0.2,2,7\n1,0,1", "',,'"),
        (b"2,0,5\n,,\n1,1,1", "empty row"),
        (b"2,0,5\n\n1,1,1", "empty row"),
        (b"2\t0\t5\n0\t2\t7\n\t\t", "empty row"),
        (b"2,0,5,0,2,7,,,", "empty row"),
        (b"2,,5,1,,7,1,3,", "empty"),
        (b"2,,5\n0,2,7\n0,0,1", "empty cell"),
        (b"0.2,2,7\n0.001,0,1", "third row"),
        (b"1,(0.25),0\n0,1,0\n0,0,1", r"\(0.25\)"),
        (b"1;0;0\n(0,25);1;0\n0;0;1", r"\(0,25\)"),
        (b"[1 0 0; 0 1 0; 5 7 1]'", "Unexpected"),
        (b"np.array([[1, 0, 0], [0, 1, 0], [5, 7, 1]]).T", r"\.T"),
        (b"matrix(c(1,0,0,0,1,0,5,7,1), nrow=3)", "matrix"),
        (b"new DOMMatrix([2, 0, 1, 2, 5, 7])", "DOMMatrix"),
        (b"matrix(1,0,0,0,1,0,0,0,1)", "takes 6 numbers"),
        (b"1 2 3 2 4 6 0 0 1", "singular"),
        (b"1 0 0 0 nan 0 0 0 1", "NaN"),
        (b"", "no numbers"),
        (b'{"size": [1, 2, 3, 4, 5, 7]}', "homography"),
        (b'{"H": [2, 0, 0, 0, 2, 0], "M": [3, 0, 0, 0, 3, 0]}', "exactly one"),
        (b"[[1, 0, null], [0, 1, 0]]", "null"),
        (save_with_opencv(".yml", H=MATRIX, K=np.eye(3)), "exactly one"),
        (save_with_opencv(".yml", H=MATRIX)[:-30], "OpenCV"),
        (save_with_numpy(np.save, MATRIX + 1j), "real numbers"),
        (save_with_numpy(np.save, MATRIX.astype(object)), "pickle"),
        (b"PK\x03\x04\x00\x00\x08\x00\xff\xfe\x81", "text|number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_matrix_names_the_file_and_the_cause(content, cause, tmp_path):
    (tmp_path / "m.txt").write_bytes(content)
    with pytest.raises(GeometryError, match=rf"m\.txt: .*({cause})"):
        read_matrix(tmp_path / "m.txt")


@given(
    row_index=st.integers(0, 2),
    column_indices=st.sets(st.integers(0, 2), min_size=1),
    placeholder=st.sampled_from(["", "NA", "N/A", "null", "?", "-", "#VALUE!", "nan"]),
    delimiter=st.sampled_from([",", ";", "\t"]),
    header=st.sampled_from(["", "x,y,w\n", "0,1,2\n"]),
)
def test_parse_matrix_rejects_missing_values(row_index, column_indices, placeholder, delimiter, header):
    rows = [["2", "0.5", "5"], ["0.25", "3", "7"], ["0.5", "0.25", "1"]]
    for column_index in column_indices:
        rows[row_index][column_index] = placeholder
    with pytest.raises(GeometryError):
        parse_matrix((header + "\n".join(map(",".join, rows))).replace(",", delimiter))


@given(st.text('0123.,;-e[]()"# \t\nNAx', max_size=40))
def test_parse_matrix_raises_only_input_errors(text):
    with suppress(InputError):
        assert np.isfinite(parse_matrix(text).matrix).all()


@pytest.mark.parametrize("name", ["H.txt", "runs/2026-01-02/10-20-30/H.npy", "~lock"])
def test_read_matrix_reports_missing_file(name):
    with pytest.raises(NotFoundError, match=name):
        read_matrix(name)


def test_read_matrix_rejects_oversized_file_instead_of_truncating_it(tmp_path):
    (tmp_path / "m.txt").write_text(AFFINE_CSV + " " * MAX_FILE_BYTES + "\n0.001,0,1")
    with pytest.raises(LimitError, match="bytes"):
        read_matrix(tmp_path / "m.txt")
