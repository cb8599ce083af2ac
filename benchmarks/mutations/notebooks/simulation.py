# type: ignore
# ruff: noqa: B018
# %%
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

import matplotlib.pyplot as plt
import numpy as np

np.set_printoptions(precision=3, suppress=True)


# %%
@dataclass(frozen=True)
class Config:
    paths: int = 4000
    years: int = 30
    pot: float = 600_000.0
    spend: float = 27_000.0
    equity_share: float = 0.6
    fee: float = 0.004
    seed: int = 2024


cfg = Config()
cfg

# %%
# equities, bonds: real returns
MU = np.array([0.055, 0.015])
SIGMA = np.array([0.17, 0.06])
RHO = 0.15
CRASH_CHANCE = 0.03

cov = np.outer(SIGMA, SIGMA) * np.array([[1, RHO], [RHO, 1]])


# %%
def draw_returns(cfg, rng):
    r = rng.multivariate_normal(MU, cov, size=(cfg.paths, cfg.years))
    crash = rng.random((cfg.paths, cfg.years)) < CRASH_CHANCE
    r[crash, 0] -= 0.25
    weights = np.array([cfg.equity_share, 1 - cfg.equity_share])
    return (r * weights).sum(axis=2) - cfg.fee


def simulate(cfg, returns):
    wealth = np.zeros((cfg.paths, cfg.years + 1))
    wealth[:, 0] = cfg.pot
    for t in range(cfg.years):
        # tighten the belt after a bad year
        spend = np.where(returns[:, t] < -0.1, cfg.spend * 0.9, cfg.spend)
        wealth[:, t + 1] = np.maximum(wealth[:, t] * (1 + returns[:, t]) - spend, 0)
    return wealth


def ruin_rate(wealth):
    return (wealth[:, -1] <= 0).mean()


# %%
rng = np.random.default_rng(cfg.seed)
t0 = perf_counter()
returns = draw_returns(cfg, rng)
wealth = simulate(cfg, returns)
print(f"{cfg.paths} paths in {perf_counter() - t0:.4f} s")

# %%
final = wealth[:, -1]
print(f"Mean return  {returns.mean():.2%}, volatility {returns.std():.2%}")
print(f"Ruin         {ruin_rate(wealth):.1%}")
print(f"Median left  {np.median(final):,.0f}")
print(f"Grew the pot {(final > cfg.pot).mean():.1%}")

# %%
levels = [5, 25, 50, 75, 95]
bands = np.percentile(wealth, levels, axis=0)
bands[:, ::10] / 1000

# %%
years = np.arange(cfg.years + 1)
fig, ax = plt.subplots(figsize=(6, 3.5))
ax.fill_between(years, bands[0], bands[4], alpha=0.2)
ax.fill_between(years, bands[1], bands[3], alpha=0.4)
ax.plot(years, bands[2], color="navy", linewidth=2)
ax.axhline(cfg.pot, color="grey", linestyle=":")
ax.set(xlabel="Year", ylabel="Wealth", title="Range of outcomes")
plt.show()

# %%
broke = wealth <= 0
ruin_year = broke.argmax(axis=1)[broke.any(axis=1)]

plt.figure(figsize=(5, 3))
plt.hist(ruin_year, bins=15, edgecolor="white")
plt.axvline(ruin_year.mean(), color="red")
plt.title("When the money runs out", fontsize=11)
plt.show()


# %%
def max_drawdown(path):
    peak = np.maximum.accumulate(path)
    return (1 - path / peak).max()


survivors = wealth[final > 0][:500]
drawdowns = np.array([max_drawdown(path) for path in survivors])
float(np.mean(drawdowns >= 0.5))

# %%
boot = []
for _ in range(200):
    sample = rng.integers(0, cfg.paths, cfg.paths)
    boot.append((final[sample] == 0).mean())
low, high = np.percentile(boot, [2.5, 97.5])
print(f"Ruin, 95% interval: {low:.3f} to {high:.3f}")

# %%
sweep = {}
for share in [0.2, 0.4, 0.6, 0.8]:
    trial = replace(cfg, equity_share=share, paths=1500)
    w = simulate(trial, draw_returns(trial, np.random.default_rng(7)))
    sweep[share] = {"ruin": float(ruin_rate(w)), "typical": float(np.median(w[:, -1]))}

# %%
for share, row in sorted(sweep.items(), key=lambda item: item[1]["ruin"]):
    flag = "ok" if row["ruin"] < 0.35 else "risky"
    print(f"{share:.0%} equities: ruin {row['ruin']:.1%}, typical {row['typical']:>9,.0f}  {flag}")

# %%
lo, hi = 10_000, 50_000
while hi - lo > 100:
    mid = (lo + hi) / 2
    if ruin_rate(simulate(replace(cfg, spend=mid), returns)) > 0.05:
        hi = mid
    else:
        lo = mid
safe_spend = round(lo, -2)
safe_spend

# %%
np.random.seed(1)
lifetimes = np.random.normal(22, 7, cfg.paths).clip(1, cfg.years).astype(int)
bequest = wealth[np.arange(cfg.paths), lifetimes]
counts, edges = np.histogram(bequest / 1e6, bins=6, range=(0, 3))
dict(zip(edges[:-1].tolist(), counts.tolist(), strict=True))

# %%
out = Path("out")
out.mkdir(exist_ok=True)
np.save(out / "best_paths.npy", wealth[np.argsort(final)][-100:])
np.savetxt(out / "bands.txt", bands.T, fmt="%.0f")
fig.savefig(out / "fan.png", dpi=72)
(out / "note.txt").write_text(f"Spend {safe_spend:,.0f}; leave {bequest.mean():,.0f} on average\n")
