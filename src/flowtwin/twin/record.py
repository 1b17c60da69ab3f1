"""What a twin remembers of its fit."""

from dataclasses import dataclass, field

from flowtwin.staffing.recovered_pool import PoolFindings
from flowtwin.twin.mismatches import Mismatch


@dataclass(frozen=True)
class FitRecord:
    """How a twin was fitted. The two instants lie between arrivals: after those of the first part, and after all."""

    version: str
    source: str
    cases: int
    seed: int
    holdout: float
    held_out_after: float
    learned_until: float
    first_part_kpis: dict[str, float]
    whole_log_kpis: dict[str, float]
    pools: dict[str, PoolFindings]
    stay_ratio: float
    notes: tuple[str, ...]
    utc_offsets: tuple[float, ...] = ()  # those that its log had
    mismatches: tuple[Mismatch, ...] = ()  # of the model that answers what-ifs, on the whole log
    latest_kpis: dict[str, float] = field(default_factory=dict)  # of the last weeks of the log
