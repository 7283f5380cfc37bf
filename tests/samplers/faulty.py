"""Samplers with a fault on purpose."""

import numpy as np

from irtstan.samplers.grid import GridGibbs


class Stuck(GridGibbs):
    bound = 3_000

    def draw(self, count, thin):
        self.most_iterations = self.bound
        draws = super().draw(count, thin)
        self.frozen = getattr(self, "frozen", draws["a"][-1, 0, 0])
        draws["a"][-1, :, 0] = self.frozen
        return draws


class Diverging(GridGibbs):
    """One transition in a hundred diverges, until the step has shrunk."""

    shrunk = False

    def draw(self, count, thin):
        draws = super().draw(count, thin)
        diverging = (np.arange(count) % 100 == 0) & (not self.shrunk)
        draws.stats["diverging"] = np.tile(diverging, (len(draws.values), 1))
        return draws

    def shrink_step(self):
        self.shrunk = True
        return True


class Shifted(GridGibbs):
    """Mixes as well as any, around the wrong thresholds."""

    def draw(self, count, thin):
        draws = super().draw(count, thin)
        draws["b"][:] += 0.5
        return draws


class Sticky(GridGibbs):
    """Has the right posterior, but moves only once in 40 draws."""

    def draw(self, count, thin):
        return super().draw(count, thin).take(np.arange(count) // 40 * 40)
