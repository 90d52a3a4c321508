"""The growth rate of atmospheric CO₂, from the Mauna Loa record.

The record is a constant plus the integral of the rate. Differencing it would magnify its
noise; solving the integral equation gives the rate with a band.

Data: C. D. Keeling and T. P. Whorf, Scripps Institution of Oceanography, through statsmodels.
"""

import matplotlib.pyplot as plt
import numpy as np
from statsmodels.datasets import co2

import opalg as oa

record = co2.load().data["co2"].dropna()
years = 1970 + (record.index - np.datetime64("1970")) / np.timedelta64(1, "D") / 365.2425

# The mathematics: record(t) = start + ∫ rate(s) ds, up to t.
X = oa.L2(years.min(), years.max())
rate = oa.unknown(X, name="growth rate (ppm a year)")
start = oa.unknown(oa.Euclidean(1))
level = oa.columns([1], X) @ start + oa.volterra(1, X) @ rate
equation = oa.Eq(oa.evaluation(X, years) @ level, record)
post = oa.posterior(equation)[rate]

steps = (np.arange(500) + 0.5) / 500
in_1998 = post.mean(1998 + steps).mean()
in_august = post.mean(np.arange(1965, 2001)[:, None] + (212 + 31 * steps) / 365).mean()
low, high = post.band(1998.6)
print(f"{len(record)} weekly readings, with noise fitted at {post.noise_std:.2f} ppm")
print(f"Mean rate over 1998:             {in_1998:6.2f} ppm a year")
print(f"Mean rate in August, 1965–2000:  {in_august:6.2f} ppm a year")
print(f"95% band in early August 1998:   {low:6.2f} to {high:.2f}")
print(f"Discretization error:            {post.error:6.1%} of the rate")

figure, (whole, detail) = plt.subplots(2, figsize=(9, 6), layout="constrained")
post.plot(whole, linewidth=0.6).set_title("Growth rate of CO₂ at Mauna Loa, with its 95% band")
post.plot(detail).set(xlim=(1996, 2001), xlabel="year")
figure.savefig("co2_growth.png", dpi=150)
print("Saved co2_growth.png")
