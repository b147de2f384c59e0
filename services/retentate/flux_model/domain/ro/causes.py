"""What the pattern of changes in an RO train usually means."""

from collections.abc import Sequence

import numpy as np

from retentate.declared.results import RoStage

MARGIN = 1.25  # times the method's error, which is itself an estimate
_AHEAD = 1.5  # times as far as another: what a stage or a measure must have moved to lead


def likely_cause(stages: Sequence[RoStage]) -> str | None:
    """Reads the pattern as membrane makers' tables do. A measure has moved from halfway to its trigger."""
    moves = [
        {
            m.name: (m.ratio_now - 1)
            / (m.trigger_ratio - 1)
            * (abs(m.ratio_now - 1) > MARGIN * m.method_error)
            for m in stage.measures
        }
        for stage in stages
    ]
    flow, salt, drop = (
        np.array([move.get(name, np.nan) for move in moves])
        for name in ("flow", "salt_passage", "pressure_drop")
    )
    lost, leaks, blocked = ((values > 0.5).any() for values in (flow, salt, drop))
    worst = np.fmax(flow, drop)
    first_leads, last_leads = (
        len(stages) > 1 and worst[a] > _AHEAD * max(worst[b], 0) for a, b in ((0, -1), (-1, 0))
    )
    if not (lost or blocked):
        return (
            "damage, such as oxidation or a leaking seal: more salt passes, with no loss of flow"
            if leaks
            else None
        )
    if last_leads:
        return "scaling: the last stage, where the brine is strongest, has changed the most"
    if blocked and np.nanmax(drop) > _AHEAD * flow.max():
        return "biofilm, or particles in the feed channels: the pressure drop has changed the most"
    if first_leads:
        if blocked or np.isnan(drop[0]):
            return "colloids: the first stage, which meets them first, has changed the most"
        return (
            "organic matter or fine colloids: the first stage has lost flow, "
            "but its feed channels are not blocked"
        )
    if len(stages) > 1 and blocked:
        return "biofilm: every stage has lost flow, and the pressure drop has risen"
    if leaks:
        return "scaling or colloids: flow is down and more salt passes. A log of each stage would tell which"
    if blocked:
        return "colloids or biofilm: flow is down and the pressure drop is up, with no more salt passing"
    if np.isnan(salt).all() or np.isnan(drop).all():
        return None
    return "organic matter or compaction: it is mainly the flow that has changed"
