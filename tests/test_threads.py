"""One function on several items at once."""

import threading

import pytest

from eprofits._threads import map_in_threads, threads_for


def test_results_come_in_the_order_of_the_items():
    second_is_done = threading.Event()

    def work(position):
        if position == 0:
            assert second_is_done.wait(30)
        second_is_done.set()
        return position

    assert list(map_in_threads(work, range(2), 2)) == [0, 1]


@pytest.mark.parametrize("threads", [None, 1, threads_for(100)])
def test_one_thread_needs_no_pool(threads):
    used = map_in_threads(lambda _: threading.current_thread(), range(3), threads)
    assert set(used) == {threading.current_thread()}


def test_the_first_items_error_is_raised():
    with pytest.raises(ValueError, match="first"):
        list(map_in_threads(int, ["first", "second"], -1))


def test_long_columns_get_no_more_threads_than_allowed():
    assert threads_for(11, few=10, most=1) == 1
    assert 1 <= threads_for(10**6) <= 4
