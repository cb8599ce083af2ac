LATE_MIN = 15


def add_late(flights):
    return flights.assign(late=flights["arr_delay"] > LATE_MIN)
