"""The kernels of the gated delta rule. The rule is in forward.pxi."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport sqrt
from libc.string cimport memset

from kernels.gated.interface cimport LARGEST_GATE, Call, Kernels, Tensors, View

include "platform/vectors.pxi"
include "platform/exponentials.pxi"
include "platform/threads.pxi"

include "blocks.pxi"
include "products.pxi"
include "forward.pxi"
include "backward.pxi"
include "entry.pxi"

cdef Kernels kernels = Kernels(room_for=room_for, run=run)
KERNELS = PyCapsule_New(&kernels, "gated", NULL)
