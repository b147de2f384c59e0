"""Each stage's performance at standard conditions, after ASTM D4516."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from retentate.core import water
from retentate.core.arrays import Floats
from retentate.flux_model.domain.ro.osmosis import osmotic_bar, temperature_factor
from retentate.flux_model.domain.ro.ro_log import RoLog

_FLOW_POWER = (
    1.5  # of the mean flow in a feed channel's pressure drop, as membrane makers normalise it
)
_VISCOSITY_POWER = 0.3  # from Schock and Miquel's friction factor (1987)
# Chosen by judgement: flow and driving pressure that move by this share, this often, are swinging.
_SWING, _MIN_SWINGS, _SWINGING_SHARE, _MIXED_ROWS = 0.2, 30, 0.1, 31
_SCALES = np.linspace(0.7, 1.3, 61)
# Chosen by judgement: with no gauge, a vessel loses this much, but at most this share of its feed pressure.
_USUAL_DROP_BAR, _USUAL_DROP_SHARE = 1.5, 0.1


@dataclass(frozen=True)
class Stage:
    """One stage at each row (n,). Rows that make no sense have NaN or values of the wrong sign.

    Attributes:
        measures: `flow` and `salt_passage` are the permeabilities A and B at 25 °C, times the area.
            `pressure_drop` is the channel's resistance.
    """

    recovery: Floats
    mean_mg_l: Floats
    osmotic_bar: Floats
    driving_bar: Floats
    osmotic_scale: float | None
    measures: dict[str, Floats]


def normalised(log: RoLog, constant_k: float) -> list[Stage]:
    """Takes each stage separately. Its feed is the concentrate of the one before, by mass balance."""
    warmth, viscous = temperature_factor(log.celsius, constant_k), water.factor_to_20c(log.celsius)
    feed_flow = log.concentrate_flow + sum(stage.permeate_flow for stage in log.stages)
    feed_mg_l, stages = log.feed_mg_l, []
    with np.errstate(divide="ignore", invalid="ignore"):
        for stage in log.stages:
            flow = stage.permeate_flow
            recovery = flow / feed_flow
            permeate_mg_l = _filled(stage.permeate_mg_l, feed_mg_l)
            # The log-mean concentration factor, on the salt that does not pass.
            mean_mg_l = (
                permeate_mg_l + (feed_mg_l - permeate_mg_l) * -np.log1p(-recovery) / recovery
            )
            osmotic = osmotic_bar(mean_mg_l, log.celsius) - osmotic_bar(permeate_mg_l, log.celsius)
            drop_bar = np.minimum(_USUAL_DROP_BAR, _USUAL_DROP_SHARE * np.nanmedian(stage.feed_bar))
            if stage.concentrate_bar is not None:
                drop_bar = stage.feed_bar - stage.concentrate_bar
            applied = stage.feed_bar - drop_bar / 2 - stage.permeate_bar
            scale = _osmotic_scale(flow / warmth, applied, osmotic)
            osmotic = osmotic * (scale or 1)
            driving = applied - osmotic
            measures = {"flow": flow / driving / warmth}
            if stage.permeate_mg_l is not None:
                # The permeate's piping evens out its salinity over quick swings.
                mixed = uniform_filter1d(np.nan_to_num(flow), _MIXED_ROWS) if scale else flow
                measures["salt_passage"] = (
                    mixed * stage.permeate_mg_l / (mean_mg_l - permeate_mg_l) / warmth
                )
            if stage.concentrate_bar is not None:
                measures["pressure_drop"] = (
                    drop_bar / (feed_flow - flow / 2) ** _FLOW_POWER / viscous**_VISCOSITY_POWER
                )
            stages.append(Stage(recovery, mean_mg_l, osmotic, driving, scale, measures))
            feed_flow, feed_mg_l = (
                feed_flow - flow,
                (feed_mg_l - recovery * permeate_mg_l) / (1 - recovery),
            )
    return stages


def _osmotic_scale(flow: Floats, applied_bar: Floats, osmotic_bar: Floats) -> float | None:
    """Where the pressure swings from row to row, finds the multiple of the osmotic pressure at which
    the permeability is the same on both sides of a swing. No membrane changes so quickly.
    """

    def steps(scale: float) -> Floats:
        return np.diff(np.log(applied_bar - scale * osmotic_bar))

    flow_steps = np.diff(np.log(flow))
    swings = (np.abs(flow_steps) > _SWING) & (np.abs(steps(1)) > _SWING) & np.isfinite(flow_steps)
    if swings.sum() < max(_MIN_SWINGS, _SWINGING_SHARE * len(flow)):
        return None
    way = np.sign(flow_steps + steps(1))
    misfits = [abs(np.nanmedian((way * (flow_steps - steps(scale)))[swings])) for scale in _SCALES]
    return float(_SCALES[np.nan_to_num(misfits, nan=np.inf).argmin()])


def _filled(permeate_mg_l: Floats | None, feed_mg_l: Floats) -> Floats:
    """Where the permeate was not measured, it has its usual share of the feed's salt, or none."""
    if permeate_mg_l is None or not (known := (permeate_mg_l > 0) & (feed_mg_l > 0)).any():
        return np.zeros(len(feed_mg_l))
    return np.where(known, permeate_mg_l, feed_mg_l * np.median((permeate_mg_l / feed_mg_l)[known]))
