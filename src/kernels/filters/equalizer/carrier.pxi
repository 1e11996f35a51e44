# The carrier's phase, which is taken out of each output. While there are targets, a second-order loop follows it.
# Without them it is read from the constellation's symmetry, which cannot lock on to a false phase.

cdef extern from *:
    const double PHASE_GAIN "0.5", FREQUENCY_GAIN "0.06"      # of the loop, on a batch's error
    const double PHASE_SHARE "0.125", FREQUENCY_SHARE "0.01"  # of a batch's votes

cdef struct Carrier:    # in the order of CARRIER in deltarule/_filters/equalizer.py
    double complex votes        # of the last batch
    double complex advance      # has the angle by which the votes turn from one batch to the next
    double complex consensus    # of recent votes, each turned on to the present
    double phase, frequency     # at the start of the batch; and in radians for each symbol
    double is_voting


cdef inline double angle_to(double complex z) noexcept nogil:
    return atan2(z.imag, z.real) if z != 0 else 0


cdef void turn_on(Carrier* carrier, double correction) noexcept nogil:
    """To the next batch."""
    carrier.phase += BATCH * carrier.frequency + correction
    carrier.phase -= 2 * PI * floor(carrier.phase / (2 * PI) + 0.5)


cdef void fill_rotors(const Carrier* carrier, Row* rotors) noexcept nogil:
    """exp(−i phase) for each symbol of the batch."""
    cdef int k
    cdef double complex spin = turned_by(-carrier.frequency), twice = spin * spin
    cdef double complex even = turned_by(-carrier.phase), odd = even * spin
    for k in range(BATCH // 2):
        set_value(rotors, 2 * k, even)
        set_value(rotors, 2 * k + 1, odd)
        even, odd = even * twice, odd * twice


cdef void follow_targets(Carrier* carrier, double lead, double boost) noexcept nogil:
    carrier.frequency = min(max(carrier.frequency + boost * FREQUENCY_GAIN * lead / BATCH, -0.1), 0.1)
    carrier.is_voting = False
    turn_on(carrier, PHASE_GAIN * lead)


cdef double complex votes_of(const Constellation* c, const Row* z) noexcept nogil:
    """Their angle is S times the carrier's phase (Viterbi and Viterbi, 1983)."""
    cdef int k, exponent = <int>c.symmetry
    cdef Row votes, powers
    cdef real rings[BATCH]
    cdef vec size
    for k in range(BATCH // LANES):
        size = power_of(vector_of(z, k)) + splat(MIN_ENERGY)
        set_vector(rings, k, smaller(size * splat(<real>(RINGS / c.reach)), splat(RINGS - 1)))
        set_pair(powers.re, k, BATCH, scaled(splat(1) / square_root(size), vector_of(z, k)))
    for k in range(BATCH):
        set_value(&votes, k, c.harmonics[<int>rings[k]])
    while exponent:
        for k in range(BATCH // LANES):
            if exponent & 1:
                set_pair(votes.re, k, BATCH, product(vector_of(&votes, k), vector_of(&powers, k)))
            set_pair(powers.re, k, BATCH, product(vector_of(&powers, k), vector_of(&powers, k)))
        exponent >>= 1
    return complex_of(sum_of(votes.re, BATCH), sum_of(votes.im, BATCH))


cdef void follow_votes(Carrier* carrier, const Constellation* c, const Row* z, bint takes_over) noexcept nogil:
    """If it `takes_over` from the loop, it starts from the loop's phase and frequency."""
    cdef double complex votes = votes_of(c, z), half_turn
    if takes_over and not carrier.is_voting:
        carrier.advance = times(norm(votes), turned_by(carrier.frequency * c.symmetry * BATCH))
        carrier.consensus, carrier.votes = times(sqrt(norm(votes)), turned_by(c.symmetry * carrier.phase)), 0
    carrier.advance += times(FREQUENCY_SHARE, votes * carrier.votes.conjugate() - carrier.advance)
    carrier.votes, carrier.is_voting = votes, True
    carrier.frequency = angle_to(carrier.advance) / (c.symmetry * BATCH)
    half_turn = turned_by(carrier.frequency * c.symmetry * BATCH / 2)
    carrier.consensus = (times(1 - PHASE_SHARE, carrier.consensus) * half_turn + times(PHASE_SHARE, votes)) * half_turn
    turn_on(carrier, angle_to(carrier.consensus * turned_by(-c.symmetry * (carrier.phase + BATCH * carrier.frequency)))
            / c.symmetry)
