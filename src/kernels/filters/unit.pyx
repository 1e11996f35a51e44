"""The kernels of adaptive filters. The rule is in lms/lms.pxi, and the calls come in at entry.pxi."""

from cpython.pycapsule cimport PyCapsule_New
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport atan2, cos, exp, fabs, floor, isfinite, isnan, pow, sin, sqrt
from libc.string cimport memmove, memset

from kernels.filters.interface cimport (
    MAX_BLOCK, OVERHANG, SHARED_ARRAYS, Algorithm, Array, DelayLine, Filter, Frame, Kernels, Loop, Player, Progress,
    part_of,
)

include "platform/vectors.pxi"

include "kernels/rule/decay.pxi"
include "kernels/rule/divergence.pxi"
include "kernels/rule/matrices.pxi"

include "delay_line.pxi"
include "driver.pxi"
include "correlation.pxi"
include "outputs.pxi"
include "loop.pxi"
include "entry.pxi"
include "levels.pxi"
include "complex.pxi"

include "lms/lms.pxi"
include "lms/lags.pxi"
include "lms/blocks.pxi"
include "lms/lanes.pxi"
include "lms/automatic.pxi"
include "rls.pxi"
include "frequency/transform.pxi"
include "frequency/partitions.pxi"
include "frequency/gain.pxi"
include "frequency/changes.pxi"
include "frequency/frequency.pxi"
include "equalizer/constellation.pxi"
include "equalizer/windows.pxi"
include "equalizer/carrier.pxi"
include "equalizer/records.pxi"
include "equalizer/newton.pxi"
include "equalizer/rivals.pxi"
include "equalizer/preamble.pxi"
include "equalizer/equalizer.pxi"


cdef Algorithm algorithm_named(str name) except *:
    if name == "lms":
        return Algorithm(run_lms, lms_scratch, checks_ahead=1, uses_given_outputs=True)
    if name == "nlms":
        return Algorithm(run_nlms, lms_scratch, checks_ahead=1, uses_given_outputs=True)
    if name == "automatic nlms":
        return Algorithm(run_automatic_nlms, lms_scratch, checks_ahead=1, uses_given_outputs=False)
    if name == "rls":
        return Algorithm(run_rls, rls_scratch, checks_ahead=1, uses_given_outputs=False)
    if name == "frequency domain":
        return Algorithm(run_frequency_domain, partitions_scratch, checks_ahead=PY_SSIZE_T_MAX,
                         uses_given_outputs=False)
    if name == "equalizer":
        return Algorithm(run_equalizer, equalizer_scratch, checks_ahead=PY_SSIZE_T_MAX, uses_given_outputs=False)
    raise ValueError(f"there is no kernel for {name}")


cdef Kernels kernels = Kernels(LANES, algorithm_named, adapt, play, update)
KERNELS = PyCapsule_New(&kernels, "filters", NULL)
