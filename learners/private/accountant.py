"""How much of the budget is spent, counted in steps, and by Opacus's Rényi accountant in ε."""

import math
import warnings
from bisect import bisect_right
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from typing import Self

from opacus.accountants import RDPAccountant
from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent
from opacus.accountants.utils import get_noise_multiplier

from ...streams.errors import InputError
from ...streams.formats import Format
from ...streams.storage.checksums import dump_sealed, load_sealed
from .settings import DpSettings

FORMAT = Format()
_WHOLE_ORDERS = [order for order in RDPAccountant.DEFAULT_ALPHAS if order == int(order)]
_ENDLESS = 2**53


@dataclass(frozen=True)
class Account:
    """The steps of the unit that could have had the most.

    Windows come in spans, within which no unit trains twice. A span therefore costs what its
    dearest window does, and spans add up.
    """

    noise: float
    rate: float
    span: int
    window: int = 0
    earlier: int = 0
    """In all spans before this one."""
    most: int = 0
    """In any earlier window of this span."""
    current: int = 0
    """In this window."""
    closed: bool = False
    """Whether this window has had its last pass."""

    @property
    def steps(self) -> int:
        return self.earlier + max(self.most, self.current)

    def progress(self) -> tuple[int, int, int, bool]:
        """Of two accounts of one model, the one that has spent more has the greater."""
        return self.earlier, self.window, self.current, self.closed

    def entering(self, window: int) -> Self:
        if window == self.window:
            return replace(self, closed=False)
        # After a return to an earlier window, it is not known who trained since.
        apart = window > self.window and same_span(window, self.window, self.span)
        earlier, most = (self.earlier, max(self.most, self.current)) if apart else (self.steps, 0)
        return replace(self, window=window, earlier=earlier, most=most, current=0, closed=False)

    def dump(self) -> bytes:
        return dump_sealed(asdict(self), FORMAT)

    @classmethod
    def parse(cls, content: bytes, place: str) -> Self:
        return cls(**load_sealed(content, FORMAT, place))


class Accountant:
    def __init__(self, settings: DpSettings, *, window_steps: int) -> None:
        self._settings, self._window_steps = settings, window_steps
        budget, rate, delta = settings.epsilon, settings.rate, settings.delta
        noise, self._limit = settings.noise, _ENDLESS
        if noise is None:
            assert budget is not None
            self._limit = window_steps * (1 if settings.disjoint else settings.windows or 1)
            noise = _calibrated(budget, delta, rate, self._limit)
        elif budget is not None:
            self._limit = _affordable(budget, delta, rate, noise)
        self.account = Account(noise, rate, settings.span)

    @property
    def epsilon(self) -> float:
        account = self.account
        return _epsilon(account.noise, account.rate, account.steps, self._settings.delta)

    @property
    def steps_left(self) -> int:
        """In this window."""
        return max(0, self._limit - self.account.earlier - self.account.current)

    @property
    def spent(self) -> bool:
        """Whether training is over. Steps lost in a crash may cut one window short, and no more."""
        now = self.account
        ahead = now.entering(now.window + 1) if now.closed else now
        return any(
            self._limit - account.earlier <= min(account.current, self._window_steps - 1)
            for account in (now, ahead)
        )

    def open(self, window: int) -> None:
        self.account = self.account.entering(window)

    def charge(self) -> None:
        self.account = replace(self.account, current=self.account.current + 1)

    def close(self) -> None:
        self.account = replace(self.account, closed=True)

    def resume(self, stored: Account, place: str) -> None:
        """Go on from `stored`, unless more has been spent since."""
        own = self.account
        # Another release of Opacus may calibrate a little differently. The run keeps its noise.
        alike = math.isclose(stored.noise, own.noise, rel_tol=0.01)
        if not alike or (stored.rate, stored.span) != (own.rate, own.span):
            raise InputError(
                f"{place} has privacy spent under other DP settings (noise {stored.noise:.4g}, "
                f"rate {stored.rate:g}). Restore them, or start a new run with --out."
            )
        self.account = max(stored, own, key=Account.progress)


def same_span(window: int, other: int, span: int) -> bool:
    return (window - 1) // span == (other - 1) // span


@lru_cache(4096)
def _divergence(noise: float, rate: float, order: float) -> float:
    """Of one step."""
    return compute_rdp(q=rate, noise_multiplier=noise, steps=1, orders=[order])[0]  # pyright: ignore[reportIndexIssue]


def _best(
    noise: float, rate: float, steps: int, delta: float, orders: list[float]
) -> tuple[float, float]:
    """The least ε that these orders prove, and the order that does."""
    rdp = [steps * _divergence(noise, rate, order) for order in orders]
    with warnings.catch_warnings(action="ignore"):  # that more orders might give a smaller ε
        return get_privacy_spent(orders=orders, rdp=rdp, delta=delta)


def _promising(noise: float, rate: float, steps: int, delta: float) -> list[float]:
    """Opacus's orders around the best whole one. All its fractional ones can take seconds."""
    _, best = _best(noise, rate, steps, delta, _WHOLE_ORDERS)
    # Up to the whole orders on either side, which are not one away: Opacus has no 11.
    low = max((order for order in _WHOLE_ORDERS if order < best), default=1)
    high = min((order for order in _WHOLE_ORDERS if order > best), default=best)
    return [order for order in RDPAccountant.DEFAULT_ALPHAS if low <= order <= high]


def _epsilon(noise: float, rate: float, steps: int, delta: float) -> float:
    if not steps:
        return 0.0
    epsilon, _ = _best(noise, rate, steps, delta, _promising(noise, rate, steps, delta))
    return max(0.0, float(epsilon))


@lru_cache
def _calibrated(budget: float, delta: float, rate: float, steps: int) -> float:
    least, _ = _best(math.inf, 1.0, 1, delta, _WHOLE_ORDERS)
    search = partial(
        get_noise_multiplier,
        target_epsilon=budget,
        target_delta=delta,
        sample_rate=rate,
        steps=steps,
    )
    if budget > least:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            rough = search(alphas=_WHOLE_ORDERS, epsilon_tolerance=budget / 50)
            orders = _promising(rough, rate, steps, delta)
            return search(alphas=orders, epsilon_tolerance=budget / 1000)
    raise InputError(
        f"no noise reaches dp.epsilon = {budget:g} over {steps:,} steps: at dp.delta = {delta:g} "
        f"the accountant proves nothing below {least:.3g}. Raise dp.epsilon or dp.delta."
    )


def _affordable(budget: float, delta: float, rate: float, noise: float) -> int:
    if (first := _epsilon(noise, rate, 1, delta)) > budget:
        raise InputError(
            f"one step at dp.noise = {noise:g} and dp.rate = {rate:g} already costs ε = "
            f"{first:.3g}, more than dp.epsilon = {budget:g}. Leave dp.noise out to have it "
            "calibrated, or raise dp.epsilon."
        )
    within, beyond = 1, 2
    while beyond < _ENDLESS and _epsilon(noise, rate, beyond, delta) <= budget:
        within, beyond = beyond, 2 * beyond
    cost = partial(_epsilon, noise, rate, delta=delta)
    return bisect_right(range(beyond), budget, within + 1, key=cost) - 1
