"""The what-if questions, as the true simulation reads them and as scenario files."""

from dataclasses import dataclass

WHOLE_DAY = range(24)
EVERY_ACUITY = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Scenario:
    """`hours` limits the change of arrivals or of physicians, and `acuities` that of arrivals."""

    name: str
    arrival_factor: float = 1.0
    extra_physicians: int = 0
    lab_factor: float = 1.0
    hours: range = WHOLE_DAY
    acuities: tuple[int, ...] = EVERY_ACUITY

    def toml(self) -> str:
        if self.extra_physicians:
            lines = ["[[capacity]]", 'pool = "physicians"', f"change = {self.extra_physicians}"]
        elif self.lab_factor != 1:
            lines = ["[[durations]]", 'activity = "Lab Result"', f"factor = {self.lab_factor}"]
        else:
            lines = ["[[arrivals]]", f"factor = {self.arrival_factor}"]
        if self.hours != WHOLE_DAY:
            lines.append(f'hours = "{self.hours.start:02}:00-{self.hours.stop:02}:00"')
        if self.acuities != EVERY_ACUITY:
            lines.append(f"where = {{ acuity = {list(self.acuities)} }}")
        return "\n".join(lines) + "\n"


BASELINE = Scenario("baseline")
SCENARIOS = (
    Scenario("arrivals_x0.9", arrival_factor=0.9),
    Scenario("arrivals_x1.1", arrival_factor=1.1),
    Scenario("arrivals_x1.2", arrival_factor=1.2),
    Scenario("arrivals_x1.3_16to22", arrival_factor=1.3, hours=range(16, 22)),
    Scenario("minor_cases_x0.5", arrival_factor=0.5, acuities=(4, 5)),
    Scenario("physicians_plus1", extra_physicians=1),
    Scenario("physicians_minus1_12to20", extra_physicians=-1, hours=range(12, 20)),
    Scenario("lab_x0.5", lab_factor=0.5),
)
