# Python's and NumPy's real numbers.

cdef tuple NUMPY_NUMBERS = (np.floating, np.integer, np.bool_)


cdef inline bint read_number(value, double* out) noexcept:
    """False for anything but a real number within the range of a double."""
    if not (isinstance(value, float) or isinstance(value, int) or isinstance(value, NUMPY_NUMBERS)):
        return False
    try:
        out[0] = value
    except (OverflowError, TypeError):
        return False
    return True
