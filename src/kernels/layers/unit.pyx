"""The kernels of layers and networks. The rule is in ../rule/equation.pxi, and its loop in blocks.pxi."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN, exp, fabs, log, pow, sqrt
from libc.string cimport memcpy, memset

from kernels.layers.hidden.interface cimport COMMITTEE_SEGMENT, Committee, Network, Stage, Standardiser
from kernels.layers.interface cimport Kernels
from kernels.layers.learner cimport (
    FEW_INPUTS, FEW_VECTORS, LOSS_WIDTH, ONE_STEP, OPEN_BATCHES, SPARSE_COST, WHOLE_BATCHES, WHOLE_BLOCKS, Call,
    Descent, Learner, Methods, SingleLayer, cacheful, loss_room,
)
from kernels.layers.stream.interface cimport (
    MAX_STAGED, N_OUTPUT_ROWS, Constants, Entries, Gain, Gathered, Outputs, Setting, Sightings, Steady, Stream, Tally,
    Unit, count_seats, is_whole,
)

include "platform/vectors.pxi"
include "platform/exponentials.pxi"
include "platform/threads.pxi"

include "kernels/rule/equation.pxi"
include "kernels/rule/shapes.pxi"
include "kernels/rule/sums.pxi"
include "kernels/rule/activations.pxi"
include "kernels/rule/updates.pxi"
include "kernels/rule/decay.pxi"
include "kernels/rule/divergence.pxi"
include "kernels/rule/matrices.pxi"

include "samples.pxi"
include "jobs.pxi"
include "loss.pxi"
include "blocks.pxi"
include "stepwise.pxi"
include "single_output.pxi"
include "columns.pxi"
include "panels.pxi"
include "short_rows.pxi"
include "sharing.pxi"
include "batches.pxi"
include "entry.pxi"
include "single_layer.pxi"

include "stream/products.pxi"
include "stream/errors.pxi"
include "stream/occasional.pxi"
include "stream/gain.pxi"
include "stream/renewal.pxi"
include "stream/seats.pxi"
include "stream/gaps.pxi"
include "stream/staging.pxi"
include "stream/stream.pxi"
include "stream/methods.pxi"

include "hidden/standardiser.pxi"
include "hidden/network.pxi"
include "hidden/p_delta.pxi"

cdef Kernels kernels = Kernels(
    lanes=LANES,
    least_scale=LEAST_SCALE,
    single_layer=Methods(train_layer, step_layer, forward_layer, backward_layer),
    stream=Methods(train_stream, step_stream, forward_stream, backward_stream),
    network=Methods(train_network, step_by_training, forward_network, backward_network),
    committee=Methods(train_committee, step_by_training, forward_committee, NULL),
    learn=learn,
    add_products=add_products_to,
    add_losses=add_losses,
    activate=activate_all,
    all_finite=all_finite,
    prefers_tiles=prefers_tiles,
    begin_stream=begin_stream,
    centre_bias=centre_bias,
    published=published,
    memory_for=memory_for,
    rescale_sightings=rescale_sightings,
    survey=survey,
)
KERNELS = PyCapsule_New(&kernels, "layers", NULL)
