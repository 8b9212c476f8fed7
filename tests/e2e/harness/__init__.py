"""Real daemons, processes and cgroups for tests and benchmarks."""
from .cluster import WARMUP_S, Cluster
from .processes import Programs, alive, oom_score_adj
from .waiting import EMULATED, PATIENCE_S, stays, wait_for

__all__ = ["Cluster", "EMULATED", "PATIENCE_S", "Programs", "WARMUP_S", "alive", "oom_score_adj",
           "stays", "wait_for"]
