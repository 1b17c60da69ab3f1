"""A department that is short of beds, with its true workings."""

from flowtwin.demo import Department

DAYS = 56
TRUE = Department(
    beds=(("00:00", 15),),
    physicians=(("00:00", 3), ("09:00", 4), ("23:00", 3)),
    cleaning_minutes=15.0,
    turnaround_minutes=3.0,
    admission_minutes=200.0,
    ward_swing=0.7,
    parallel_tests=True,
)
