"""Damaged files are refused, or load as models that work. Each target runs in a process of its own, with capped memory.

DELTARULE_FUZZ_CASES sets the number of cases per target. Case n is the same in every run.
"""

import contextlib
import faulthandler
import gzip
import io
import itertools
import json
import os
import pickle
import random
import re
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from models import CASES, Case

from deltarule import DeltaRule, DivergenceError, Equalizer, RescorlaWagner, load, read_events

N_CASES = int(os.environ.get("DELTARULE_FUZZ_CASES", "600"))
MEMORY = 1 << 29  # bytes, beyond what the imports take
TABLES = [
    "cues\toutcomes\na_b\tx\n\t\ngröße\tx_y\n".encode(),
    b'\xef\xbb\xbf"","Outcomes","Cues","Frequency"\r\n"1","x","a_b",2\r\n\r\n"2","","b\n""c",1e+01\r\n',
    b'"cues" "outcomes"\n"1" "a\\"b" "x"\n',
    b"cues;outcomes;freq\na;x;3\nNA;;0\n",
]
TOKENS = [*(bytes([byte]) for byte in b'\0\t\n\r ",;_\\-9\xff'), b"1e999", b"nan", b"cues", b"\xff\xff\xff\x7f"]
REFUSALS = re.compile(
    "too large|overflowed|diverged|no weights|but the|no value|never met|cannot give|real|must|same name"
)
NUMBERS = [0, 1, -1, 2, 33, 10**6, 2**31, 2**62, 2**63 - 1, 10**400, 0.5, 1e-320, 1e300, np.nan, np.inf]
VALUES = [*NUMBERS, None, True, False, "", "auto", "float32", "complex64", "tanh", [], ["c1"], [1, 1], {}, {"c1": 1}]


class DictCase(Case):
    def data(self, n):
        X, T = super().data(n)
        return [{"a": a, "b": b, "word": f"w{c:.1f}"} for a, b, c in X[:, :3].tolist()], T


class SymbolCase(Case):
    def data(self, n):
        symbols = np.random.default_rng(n).choice([1, 1j, -1, -1j], n)
        return np.repeat(symbols, 2)[:n] + 0.1 * symbols, symbols[: n // 4 + 30]


FUZZED = [
    *CASES.values(),
    DictCase(lambda: DeltaRule(missing="mean")),
    DictCase(lambda: DeltaRule(rate=0.01), n_outputs=1),
    SymbolCase(lambda: Equalizer(7, [1, 1j, -1, -1j], samples_per_symbol=2)),
]


def mutate_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at, token = rng.randint(0, len(content)), rng.choice([*TOKENS, rng.randbytes(1), b""])
        content[at : at + rng.choice([len(token), len(token), 0, rng.randrange(20)])] = token
    return bytes(content)


def places(node):
    """Every (container, key) within a JSON value; of a long list only the first."""
    for key in node if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutate_array(rng, array):
    limit = 1 if array.dtype == bool else (np.iinfo if array.dtype.kind == "i" else np.finfo)(array.dtype).max
    return rng.choice(
        [
            array.T,
            array[:-1],
            array[..., :1],
            array[None],
            array.ravel(),
            ~array if array.dtype == bool else -array,
            np.concatenate([array, array]),
            np.full_like(
                array, rng.choice([0, limit, -limit, *([1] if type(limit) is int else [1e-40, 1e30, np.nan])])
            ),
            np.ones(array.shape, rng.choice(["?", "i1", "u8", "f2", "f4", ">f8", "c16"])),
            np.zeros(rng.choice([(), (0, 10**12), (10**12, 0)])),
        ]
    )


def saved_models(path):
    """Each model, new and trained, as its case and its archive."""
    for case, seen in itertools.product(FUZZED, (0, 40, 400)):
        model = case.make()
        if seen:
            model.adapt(*case.data(seen))
        model.save(path)
        yield case, path.read_bytes()


def unpack(content):
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("deltarule").tobytes()), arrays


def pack(header, arrays):
    np.savez(file := io.BytesIO(), deltarule=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return file.getvalue()


def mutate_state(rng, content):
    header, arrays = unpack(content)
    if arrays and rng.random() < 0.3:
        name = rng.choice(list(arrays))
        arrays[name] = mutate_array(rng, arrays[name])
    else:
        node, key = rng.choice(list(places(header)))
        node[key] = rng.choice(NUMBERS if type(node[key]) in (int, float) and rng.random() < 0.8 else VALUES)
        if rng.random() < 0.05:
            del node[key]
    return pack(header, arrays)


def numbered_cases():
    for number in range(N_CASES):
        print("case", number, flush=True)
        faulthandler.dump_traceback_later(30, exit=True)  # a hang in compiled code answers nothing else
        yield random.Random(number)


def is_taken(model, call, *arguments):
    """A valid but odd state may be refused, but only in the package's own words, and with nothing changed."""
    before = pickle.dumps(model)
    try:
        call(*arguments)
    except (ValueError, TypeError, DivergenceError) as error:
        if not REFUSALS.search(str(error)) or pickle.dumps(model) != before:
            raise
        return False
    return True


def fuzz_archives(path, mutate):
    originals, n_learned = list(saved_models(path)), 0
    for rng in numbered_cases():
        case, content = rng.choice(originals)
        path.write_bytes(mutate(rng, content))
        try:
            model = load(path)
        except ValueError as error:
            if not str(error).startswith("cannot load"):
                raise
            continue
        sizes = [getattr(model, name, 0) for name in ("taps", "block", "hidden")]
        if np.hstack(sizes).max() > 10**4:  # a valid setting, but slow
            continue
        data = case.data(150)
        n_learned += is_taken(model, model.adapt, *data)
        if hasattr(model, "step"):
            is_taken(model, model.step, *(data[0][5] if len(data) == 1 else (values[5] for values in data)))
        if hasattr(model, "predict"):
            is_taken(model, model.predict, data[0] if len(data) > 1 else [cues for cues, _ in data[0]])
    assert n_learned > N_CASES / 50


def damaged_archives(path):
    fuzz_archives(path, mutate_bytes)


def inconsistent_archives(path):
    fuzz_archives(path, mutate_state)


def damaged_event_files(path):
    for rng in numbered_cases():
        table = rng.choice(TABLES)
        text, zipped = mutate_bytes(rng, table), mutate_bytes(rng, gzip.compress(table, mtime=0))
        path.write_bytes(rng.choice([text, text, gzip.compress(text), zipped]))
        try:
            events = list(itertools.islice(read_events(path), 1000))
        except ValueError as error:
            if ", line " not in str(error):
                raise
            continue
        if len(events) < 1000:
            from_file, from_list = (RescorlaWagner().partial_fit(source) for source in (read_events(path), events))
            assert (from_file.cues, from_file.outcomes) == (from_list.cues, from_list.outcomes)
            assert np.array_equal(from_file.weights, from_list.weights)


def absurd_event_files(path):
    for start, repeated, message in [
        (b"", b"a", "line 1: .* longer than the limit"),
        (b"cues\toutcomes\n", b"a_", "line 2: .* longer than the limit"),
        (b'cues,outcomes\n"', b"a\n", r"line \d+: .*limit"),
        (b'cues,outcomes\n"', b'ab\n","', r"line \d+: .* longer than the limit"),
        (b"cues,outcomes,frequency\na,x,1e18\n", b"\n", "line 2: the frequency must be"),
    ]:
        path.write_bytes(gzip.compress(start) + 2000 * gzip.compress(repeated * (1 << 20)))  # gigabytes, unzipped
        with pytest.raises(ValueError, match=message):
            RescorlaWagner().fit(read_events(path))


def absurd_archives(path):
    def refuse(content):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cannot load"):
            load(path)

    for _, content in list(saved_models(path)):
        with zipfile.ZipFile(file := io.BytesIO(content), "a") as archive, archive.open("huge.npy", "w") as member:
            np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)})
        refuse(file.getvalue())
        header, arrays = unpack(content)
        if "taps" in header["settings"]:
            header["settings"]["taps"] = 1 << 24 if "progress" in header["learned"] else 10**12
        elif "only_outcomes" in header["settings"]:  # two short lists of labels imply a vast matrix
            labels = list(map(str, range(20_000)))
            header["settings"]["only_outcomes"], header["learned"]["initial"] = labels, [labels, []]
            arrays["initial.weights"] = np.zeros((0, len(labels)))
        elif "shape" in header["learned"]:
            header["learned"]["shape"] = [10**9, 10**9]
        else:
            continue
        refuse(pack(header, arrays))


def cap_memory():
    """Only where the present size is known, since a sanitizer reserves terabytes of addresses."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        import resource

        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + MEMORY, size + MEMORY))


@pytest.mark.parametrize(
    "target", [damaged_event_files, absurd_event_files, damaged_archives, inconsistent_archives, absurd_archives]
)
def test_no_file_does_harm(target, tmp_path):
    command = [sys.executable, "-X", "faulthandler", "-m", "promises.test_fuzz", target.__name__, tmp_path / "file"]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=300 + N_CASES / 10, check=False
    )
    assert result.returncode == 0, f"{result.stdout.splitlines()[-1:]}, kept in {tmp_path}\n{result.stderr}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # absurd weights may overflow
    cap_memory()
    globals()[sys.argv[1]](Path(sys.argv[2]))
