"""The one judgement of a link: each end's counts and light, against the limits and against the fleet.

Errors are rare events, so a short watch says little. One symbol error in a second is 250 times the limit's rate,
and a healthy fabric of thousands of links will show one somewhere. So a count is past its limit only when the lower
end of its Poisson confidence interval is. A count that is over the limit without proving it has a thin margin.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from statistics import median_low
from typing import Literal, TypeVar

from ...model.link_limits import LinkLimits, LinkMeasure, Margin
from ...model.link_signals import LinkSignal, LinkTally
from ...text import counted, time_span

K = TypeVar("K", bound=Hashable)

# The square root of a Poisson count has a standard deviation of 1/2, so this is three of them.
_DOUBT = 1.5
# A rate within this factor of its limit has a thin margin.
_THIN_FACTOR = 10
# So has light within this many dB of its limit.
_THIN_DB = 1
# And so has a raw bit error rate this many times the fleet's median, once it is within this factor of the limit.
_OUTLIER_FACTOR = 100
# Fewer flaps than this, beyond a typical link's, are what installing a cable causes.
_LEAST_FLAPS = 3
# Where nothing says how long the counters have run, it takes this many to stand out.
_LEAST_UNDATED = 10
# Plugging a cable in causes errors of the other kinds, and a run shows whether those go on.
FAILS_SINCE_BOOT = ("flaps", "raw_ber")
# A link that counts no error in N bits has a rate under this many in N, with 95% confidence: the rule of three.
_RULE_OF_THREE = 3

_PER_BIT: tuple[tuple[LinkSignal, LinkMeasure, str], ...] = (
    ("raw_errors", "raw_ber", "raw_ber"),
    ("effective_errors", "effective_ber", "effective_ber"),
    ("symbol_errors", "symbol_ber", "symbol_ber"),
    ("damaged_packets", "damaged_packets", "symbol_ber"),
)
_NEVER: tuple[Literal["integrity_errors", "overruns"], ...] = ("integrity_errors", "overruns")
_WORDS: dict[LinkMeasure, tuple[str, str]] = {
    "raw_ber": ("corrected bit", "a raw bit error rate (before FEC) of {:.1e}"),
    "effective_ber": ("uncorrected error", "an effective bit error rate (after FEC) of {:.1e}"),
    "symbol_ber": ("symbol error", "a symbol error rate of {:.1e}"),
    "damaged_packets": ("damaged packet", "{:.1e} for each bit"),
    "near_misses": ("nearly uncorrectable FEC codeword", "{:,.1f} an hour"),
    "flaps": ("flap", "{:,.1f} a day"),
    "retrains": ("link retraining", ""),
    "integrity_errors": ("link integrity error", ""),
    "overruns": ("receive buffer overrun", ""),
}


def judge_rises(rises: Mapping[K, LinkTally], limits: LinkLimits) -> dict[K, list[Margin]]:
    """The margins of every end, from what its counters rose by during a run."""
    return _against_the_fleet({end: list(_of_rises(tally, limits)) for end, tally in rises.items()})


def judge_stretches(rises: Mapping[K, LinkTally], limits: LinkLimits) -> dict[K, list[Margin]]:
    """What is not good in one part of a run, taken by itself.

    A link counts errors while it goes down and trains again, as when its host reboots. Those are left to the
    whole run's average.
    """
    return {
        end: [one for one in its if one.state != "good" and (one.measure == "flaps" or not flapped)]
        for end, its in judge_rises(rises, limits).items()
        for flapped in [rises[end].counts.get("flaps")]
    }


def judge_totals(totals: Mapping[K, LinkTally], limits: LinkLimits) -> dict[K, list[Margin]]:
    """The margins of every end, from its counters since boot. Each `seconds` is how long they have run.

    Restarting a switch takes every link on it down, so flaps count only beyond the median of `totals`.
    """
    flaps = [tally.counts["flaps"] for tally in totals.values() if "flaps" in tally.counts]
    typical = median_low(flaps) if flaps[1:] else 0
    return _against_the_fleet(
        {end: list(_of_totals(tally, limits, typical)) for end, tally in totals.items()}
    )


def judge_light(weakest_dbm: float, low_alarm_dbm: float, limits: LinkLimits) -> Margin:
    above_db, limit = round(weakest_dbm - low_alarm_dbm, 2), limits.light_margin_db
    state: Literal["good", "thin", "past"] = (
        "past" if above_db < limit else "thin" if above_db < limit + _THIN_DB else "good"
    )
    return Margin("light", state, above_db, limit)


def provable_ber(bits: float) -> float:
    """The bit error rate that a link is under, if it counted no error in so many bits."""
    return _RULE_OF_THREE / bits


def describe_margin(margin: Margin, during: str = "during the run") -> str:
    """What follows a port's name, such as `counted 3,600 symbol errors during the run, ...`."""
    if margin.measure == "light":
        above_db = margin.value or 0
        return (
            f"receives light {abs(above_db):.1f} dB {'below' if above_db < 0 else 'above'} its module's low alarm "
            f"on its weakest lane, where it should be at least {margin.limit:g} dB above"
        )
    noun, rate = _WORDS[margin.measure]
    when = "since its counters were last cleared" if margin.since_boot else during
    if margin.before_resuming:
        when = "before the run was resumed"
    elif margin.between_s:
        when = "between {} and {} into the run".format(*map(time_span, margin.between_s))
    words = f"counted {counted(margin.count or 0, noun)} {when}"
    if margin.value is not None and margin.since_boot and margin.measure.endswith("_ber"):
        words = f"has had {rate.format(margin.value)} {when}, where the limit is {margin.limit:g}"
    elif margin.value is not None and margin.limit:
        words += f", which is {rate.format(margin.value)}, where the limit is {margin.limit:g}"
    if margin.typical is not None:
        words += f". A typical link has {margin.typical:.3g}"
    return words


def _of_rises(tally: LinkTally, limits: LinkLimits) -> Iterator[Margin]:
    counts = tally.counts
    for margin in _rates(tally, limits, since_boot=False):
        # A healthy link corrects bits all the time, but what reaches a packet is always worth a look.
        reached_packets = margin.count and margin.measure in ("symbol_ber", "damaged_packets")
        yield replace(margin, state="thin") if reached_packets and margin.state == "good" else margin
    if "flaps" in counts:
        yield Margin("flaps", "past" if counts["flaps"] else "good", None, 0, counts["flaps"])
    if counts.get("retrains"):
        state: Literal["past", "thin"] = "past" if counts["retrains"] >= _LEAST_FLAPS else "thin"
        yield Margin("retrains", state, None, 0, counts["retrains"])
    yield from (Margin(signal, "past", None, 0, counts[signal]) for signal in _NEVER if counts.get(signal))


def _of_totals(tally: LinkTally, limits: LinkLimits, typical_flaps: int) -> Iterator[Margin]:
    # A link may have stood idle for most of that time, so the bytes that it carried say nothing of its bits.
    timed = LinkTally({**tally.counts, "received_bytes": 0}, tally.seconds, tally.gbps)
    yield from _rates(timed, limits, since_boot=True)
    yield from (
        Margin(one, "thin", None, 0, tally.counts[one], True) for one in _NEVER if tally.counts.get(one)
    )
    if "flaps" not in tally.counts:
        return
    count, limit = tally.counts["flaps"], limits.flaps_per_day
    excess = max(0, count - typical_flaps)
    # Three flaps in the hour after boot are not 72 a day.
    per_day = excess / max(1, tally.seconds / 86400) if tally.seconds else None
    state: Literal["good", "thin", "past"] = "good"
    if per_day is None:
        state = "thin" if excess >= _LEAST_UNDATED else "good"
    elif excess >= _LEAST_FLAPS and per_day > limit / _THIN_FACTOR:
        state = "past" if per_day > limit else "thin"
    yield Margin("flaps", state, per_day, limit, count, True, None if state == "good" else typical_flaps)


def _rates(tally: LinkTally, limits: LinkLimits, *, since_boot: bool) -> Iterator[Margin]:
    bits = tally.bits
    for signal, measure, key in _PER_BIT:
        if signal in tally.counts:
            yield _rate(measure, tally.counts[signal], bits, getattr(limits, key), since_boot)
    if "near_misses" in tally.counts:
        hours = tally.seconds and tally.seconds / 3600
        yield _rate(
            "near_misses", tally.counts["near_misses"], hours, limits.near_misses_per_hour, since_boot
        )


def _rate(measure: LinkMeasure, count: int, exposure: float | None, limit: float, since_boot: bool) -> Margin:
    if not exposure:
        stands_out = count >= _LEAST_UNDATED and measure != "raw_ber"
        return Margin(measure, "thin" if stands_out else "good", None, limit, count, since_boot)
    proven = max(0, math.sqrt(count) - _DOUBT) ** 2 / exposure
    state: Literal["good", "thin", "past"] = (
        "past" if proven > limit else "thin" if proven > limit / _THIN_FACTOR else "good"
    )
    return Margin(measure, state, count / exposure, limit, count, since_boot)


def _against_the_fleet(margins: dict[K, list[Margin]]) -> dict[K, list[Margin]]:
    rates = [one.value for own in margins.values() for one in own if one.measure == "raw_ber" and one.value]
    if len(rates) < 3:
        return margins
    typical = median_low(rates)
    for own in margins.values():
        for place, one in enumerate(own):
            least = max(_OUTLIER_FACTOR * typical, one.limit / _OUTLIER_FACTOR)
            if one.measure == "raw_ber" and (one.value or 0) > least:
                own[place] = replace(one, state="past" if one.state == "past" else "thin", typical=typical)
    return margins
