from board_mcp.toolkit.system import clock


def test_distinct_times_rise_however_fast_they_are_asked_for():
    moments = [clock.distinct_now() for _ in range(50)]
    assert moments == sorted(set(moments))


def test_a_distinct_time_is_never_in_the_future():
    for _ in range(50):
        assert clock.distinct_now() <= clock.now()
