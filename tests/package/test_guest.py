"""The package as someone else's dependency. Most tests need a new interpreter, where nothing is imported yet."""

import os
import re
import runpy
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

import deltarule

TESTS = Path(__file__).parents[1]
PRELUDE = f"import sys; sys.path.append({str(TESTS)!r})\n"
TRAIN_EVERY_MODEL = """
def job(case):
    return (case.make(threads=2), case.data(300, large=True)) if case.has_threads else (case.make(), case.data(300))

def train():
    from models import CASES
    for model, data in map(job, CASES.values()):
        model.adapt(*data)
        if hasattr(model, "fit"):
            model.fit(*data)
"""


def run(code, **environment):
    """What the code prints in a new interpreter, where `train()` runs each model's `job`, on threads if it can."""
    command = [sys.executable, "-c", PRELUDE + TRAIN_EVERY_MODEL + textwrap.dedent(code)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr or result.stdout[-2000:]
    return result.stdout


def test_the_tests_are_collected_where_only_numpy_is_installed():
    """As it is beside each wheel of a release."""
    run(f"""
        import pytest
        absent = "scipy pandas sklearn matplotlib dask distributed polars pyarrow torch numba padasip cmsisdsp tqdm"
        sys.modules.update(dict.fromkeys(absent.split()))
        sys.exit(pytest.main(["--collect-only", "-q", "-p", "no:cacheprovider", {str(TESTS)!r}]))
    """)


def test_importing_loads_only_numpy_and_the_standard_library():
    loaded = run("""
        import numpy
        before = set(sys.modules)
        import deltarule
        deltarule.DeltaRule().fit([[1], [2]], [3, 4]).predict([5])
        print(*(name for name in set(sys.modules) - before if getattr(sys.modules[name], "__file__", None)))
    """)
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names <= {
        "deltarule",
        "_deltarule_cython",
        "numpy",
    }


def test_importing_is_quick(tmp_path):
    code = """
        from time import perf_counter
        start = perf_counter()
        import numpy
        middle = perf_counter()
        import deltarule
        print(middle - start, perf_counter() - middle)
    """
    runs = [run(code, PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(tmp_path)).split() for _ in range(6)]
    numpy_time, own_time = np.array(runs, float).min(axis=0)
    print(f"import: {1e3 * own_time:.1f} ms on top of NumPy's {1e3 * numpy_time:.0f} ms")
    assert own_time < max(0.02, numpy_time / 3)  # the second limit is for slow machines


def test_importing_and_training_leave_the_process_as_it_was():
    run("""
        import os, pickle, random, signal, threading, time, warnings
        import numpy as np

        def state():
            time.sleep(0.1)  # the system lists a joined thread a little longer
            smallest, tiny = sys.float_info.min, sys.float_info.epsilon / 4
            return {
                "threads": (threading.active_count(), sys.platform == "linux" and os.listdir("/proc/self/task")),
                "random": (random.getstate(), pickle.dumps(np.random.get_state())),
                "warnings": (list(warnings.filters), warnings.showwarning),
                "NumPy's settings": (np.geterr(), np.get_printoptions()),
                "subnormals": (smallest / 2 * 2).hex(),
                "rounding": (1 + tiny, 1 - tiny / 2, -1 - tiny),
                "Ctrl-C": signal.getsignal(signal.SIGINT),
                "environment": dict(os.environ),
            }

        before = state()
        for action in (lambda: __import__("deltarule"), train):
            action()
            assert not (changed := [name for name, value in state().items() if value != before[name]]), changed
    """)


@pytest.mark.parametrize(
    ("family", "use"),
    [
        ("layers", "DeltaRule().step([1], 1)"),
        ("filters", "NLMSFilter(2).step(1, 1)"),
        ("events", "RescorlaWagner().step('a', 'b')"),
        ("gated", "gated_delta_rule(*3 * [[[[[1]]]]])"),
    ],
)
def test_a_family_loads_only_its_own_compiled_code(family, use):
    run(f"""
        import deltarule

        def loaded():
            return {{name.rpartition(".")[2] for name in sys.modules if "._native." in name and "_float" in name}}

        assert not loaded()
        deltarule.{use}
        assert loaded() == {{"_{family}_float64", f"_{family}_{{deltarule._native.isa}}_float64"}}
    """)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_every_compiled_module_leaves_the_gil_off():
    run("""
        import importlib, pkgutil
        from deltarule import _native

        unusable = set(_native.ISAS) - set(_native.USABLE_ISAS)
        for module in pkgutil.iter_modules(_native.__path__, "deltarule._native."):
            if not any(isa in module.name for isa in unusable):
                importlib.import_module(module.name)
        train()
        assert not sys._is_gil_enabled()
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_training_works_after_fork():
    run("""
        import multiprocessing

        train()
        child = multiprocessing.get_context("fork").Process(target=train, daemon=True)
        child.start()
        child.join(120)
        assert child.exitcode == 0
    """)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers_learn_the_same_weights(backend):
    pytest.importorskip("joblib")
    run(f"""
        import numpy as np
        from joblib import Parallel, delayed
        from models import CASES

        def trained(model, data):
            model.adapt(*data)
            return model

        models = Parallel(2, {backend!r})(delayed(trained)(*job(case)) for case in CASES.values())
        for case, model in zip(CASES.values(), models):
            assert np.array_equal(case.numbers(model), case.numbers(trained(*job(case))))
    """)


@pytest.mark.parametrize(
    ("package", "extra", "use"),
    [
        ("sklearn", "sklearn", "import deltarule.sklearn"),
        ("matplotlib", "plot", "import deltarule.plot"),
        ("torch", "torch", "import deltarule.torch"),
        ("dask", "dask", "import deltarule.dask"),
        ("pandas", "pandas", "deltarule.RescorlaWagner().to_pandas()"),
        ("tqdm", "progress", "deltarule.DeltaRule().fit([[1], [2]], [3, 4], progress=True)"),
    ],
)
def test_a_missing_extra_says_what_to_install(package, extra, use):
    message = run(f"""
        sys.modules[{package!r}] = None
        import deltarule
        try:
            {use}
        except ImportError as error:
            print(error)
    """)
    assert f'pip install "deltarule[{extra}]"' in message


def test_the_typed_program_runs_and_uses_every_public_name(tmp_path):
    """mypy checks its types; see `files` in pyproject.toml."""
    program = TESTS / "package" / "typed_program.py"
    assert set(deltarule.__all__) <= set(re.findall(r"\w+", program.read_text("utf-8")))
    runpy.run_path(str(program))["use_core"](tmp_path)


def test_the_typed_program_runs_with_the_extras():
    pytest.importorskip("sklearn")
    pytest.importorskip("matplotlib").use("Agg")
    runpy.run_path(str(TESTS / "package" / "typed_program.py"))["use_extras"]()
