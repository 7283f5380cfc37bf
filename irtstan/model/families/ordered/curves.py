"""The log probability of each category, on lanes that run along either the nodes or the items."""

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, kernel, step
from irtstan.numerics.lanes import WIDTH, Lanes, load, maximum, store, where
from irtstan.numerics.vector_maths import exp_below_zero, log, ogive

FAR = 1e4  # in a kernel, a threshold that an item lacks


@step
def log_categories(
    theta: Lanes, curve: Array, size: int, graded: bool, logistic: bool, logs: Array
) -> None:
    """Fill logs[0] to logs[size], where curve[0] is the slope and curve[k] is threshold k."""
    scaled = load(curve, (0, 0)) * theta
    if graded:
        _graded(scaled, curve, size, logistic, logs)
    else:
        _partial_credit(scaled, curve, size, logs)


@inline
def _graded(scaled: Lanes, curve: Array, size: int, logistic: bool, logs: Array) -> None:
    """A middle category is the difference of two tails, on the side where both are smaller."""
    eta = scaled - load(curve, (1, 0))
    up, down, underflow = ogive(eta, logistic)
    store(logs, (0, 0), log(down) + where(eta > 0.0, underflow, 0.0))
    for category in range(1, size):
        next_eta = scaled - load(curve, (category + 1, 0))
        next_up, next_down, next_underflow = ogive(next_eta, logistic)
        is_low = eta + next_eta < 0.0
        near, far = where(is_low, up, next_down), where(is_low, next_up, down)
        near_underflow = where(
            is_low, where(eta < 0.0, underflow, 0.0), where(next_eta > 0.0, next_underflow, 0.0)
        )
        far *= exp_below_zero(where(is_low, next_underflow, underflow) - near_underflow)
        store(logs, (category, 0), log(maximum(near - far, 1e-36)) + near_underflow)
        eta, up, down, underflow = next_eta, next_up, next_down, next_underflow
    store(logs, (size, 0), log(up) + where(eta < 0.0, underflow, 0.0))


@inline
def _partial_credit(scaled: Lanes, curve: Array, size: int, logs: Array) -> None:
    running = top = whole = scaled * 0.0
    store(logs, (0, 0), running)
    for category in range(1, size + 1):
        running += scaled - load(curve, (category, 0))
        store(logs, (category, 0), running)
        top = maximum(top, running)
    for category in range(size + 1):
        whole += exp_below_zero(load(logs, (category, 0)) - top)
    log_whole = log(whole)
    for category in range(size + 1):
        store(logs, (category, 0), load(logs, (category, 0)) - top - log_whole)


@step
def fill_item(
    table: Array,
    first_code: int,
    theta: Array,
    curve: Array,
    size: int,
    graded: bool,
    logistic: bool,
    logs: Array,
) -> None:
    """One item's rows of the table, given its `curve` in every lane."""
    for node in range(0, table.shape[1], WIDTH):
        log_categories(load(theta, node), curve, size, graded, logistic, logs)
        for category in range(size + 1):
            store(table, (first_code + category, node), load(logs, (category, 0)))


@kernel
def fill_rows(
    table: Array,
    curves: Array,
    first_codes: Array,
    sizes: Array,
    theta: Array,
    graded: bool,
    logistic: bool,
    room: Array,
) -> None:
    """For the items with two or more thresholds. `room` is (2, curves' rows, WIDTH)."""
    for item, size in enumerate(sizes):
        if size > 1:
            for row in range(size + 1):
                store(room[0], (row, 0), curves[row, item])
            fill_item(table, first_codes[item], theta, room[0], size, graded, logistic, room[1])
