"""Quartiles, variance, regressions and tests. Each question names its method."""

import math
from random import Random
from statistics import correlation, covariance, fmean, linear_regression, quantiles, variance

from workings.evals.suites.data import amount, as_csv, column, grouped, ledger
from workings.evals.suites.making import Parts, near, parts, task


@task
def quartiles(rng: Random) -> Parts:
    rows = ledger(rng, "visit_id,clinic,wait_minutes", ("Harbour", "Hillside"), 3, 140, 84)
    first, _, third = quantiles(column(rows, "wait_minutes"), method="inclusive")
    return parts(
        "What are the first and third quartiles of wait_minutes over all of visits.csv? Use linear "
        "interpolation, as Excel's QUARTILE.INC and pandas do, and give 2 decimals.",
        files={"visits.csv": as_csv(rows)},
        checks=[near(first), near(third)],
        code="""
            first, third = pd.read_csv("visits.csv")["wait_minutes"].quantile([0.25, 0.75])
            print(f"First quartile: {first:.2f}\\nThird quartile: {third:.2f}")
        """,
    )


@task
def sample_variance(rng: Random) -> Parts:
    rows = ledger(rng, "bottle,line,volume_ml", ("still", "sparkling"), 485, 515, 50)
    return parts(
        "What is the sample variance (dividing by n - 1) of volume_ml over all the bottles in fills.csv, to "
        "3 decimals?",
        files={"fills.csv": as_csv(rows)},
        checks=[near(variance(column(rows, "volume_ml")), 3)],
        code="""
            volumes = pd.read_csv("fills.csv")["volume_ml"]
            print(f"Sample variance: {volumes.var(ddof=1):.3f}")
        """,
    )


@task
def outliers(rng: Random) -> Parts:
    rows = ledger(rng, "claim_id,cover,payout", ("home", "motor", "travel"), 400, 1_600, 100)
    for row in rng.sample(rows, rng.randint(4, 8)):
        row["payout"] = amount(rng, 4_000, 20_000)
    payouts = column(rows, "payout")
    first, _, third = quantiles(payouts, method="inclusive")
    reach = 1.5 * (third - first)
    return parts(
        "In claims.csv, leave out the payouts that lie more than 1.5 interquartile ranges below the first "
        "quartile or above the third (quartiles of all claims, by linear interpolation). What is the mean of "
        "the remaining payouts, to 2 decimals?",
        files={"claims.csv": as_csv(rows)},
        checks=[near(fmean(payout for payout in payouts if first - reach <= payout <= third + reach))],
        code="""
            payouts = pd.read_csv("claims.csv")["payout"]
            first, third = payouts.quantile([0.25, 0.75])
            reach = 1.5 * (third - first)
            print(f"Mean without outliers: {payouts[payouts.between(first - reach, third + reach)].mean():.2f}")
        """,
    )


@task
def regression(rng: Random) -> Parts:
    rate, base = rng.uniform(6, 14), rng.uniform(200, 400)
    areas = [amount(rng, 25, 140, 1) for _ in range(70)]
    rents = [round(base + rate * area + rng.gauss(0, 60), 2) for area in areas]
    slope, intercept = linear_regression(areas, rents)
    return parts(
        "Fit an ordinary least squares line that predicts rent from area in flats.csv. Give the slope and "
        "the intercept to 3 decimals, and R squared to 4.",
        files={"flats.csv": as_csv([{"area": x, "rent": y} for x, y in zip(areas, rents, strict=True)])},
        checks=[near(slope, 3), near(intercept, 3), near(correlation(areas, rents) ** 2, 4)],
        code="""
            flats = pd.read_csv("flats.csv")
            slope, intercept = np.polyfit(flats["area"], flats["rent"], 1)
            fit = flats["area"].corr(flats["rent"]) ** 2
            print(f"Slope: {slope:.3f}\\nIntercept: {intercept:.3f}\\nR squared: {fit:.4f}")
        """,
    )


@task
def multiple_regression(rng: Random) -> Parts:
    rain = [amount(rng, 300, 900, 1) for _ in range(80)]
    # Wet plots get more fertiliser, so a fit that leaves out rain gives another coefficient.
    feed = [round(mm / 10 + rng.uniform(0, 40), 1) for mm in rain]
    effect = rng.uniform(8, 20)
    crop = [
        round(900 + effect * kg + 3 * mm + rng.gauss(0, 120), 1) for kg, mm in zip(feed, rain, strict=True)
    ]
    shared = covariance(feed, rain)
    coefficient = (covariance(feed, crop) * variance(rain) - covariance(rain, crop) * shared) / (
        variance(feed) * variance(rain) - shared**2
    )
    names = ("fertiliser_kg", "rain_mm", "yield_kg")
    rows = [dict(zip(names, plot, strict=True)) for plot in zip(feed, rain, crop, strict=True)]
    return parts(
        "In plots.csv, how much extra yield goes with one more kilogram of fertiliser when rainfall is held "
        "constant? Use ordinary least squares with an intercept, and give the coefficient to 3 decimals.",
        files={"plots.csv": as_csv(rows)},
        checks=[near(coefficient, 3)],
        code="""
            plots = pd.read_csv("plots.csv")
            predictors = plots[["fertiliser_kg", "rain_mm"]].assign(intercept=1)
            print(f"Coefficient of fertiliser: {np.linalg.lstsq(predictors, plots['yield_kg'])[0][0]:.3f}")
        """,
    )


@task
def welch_test(rng: Random) -> Parts:
    rows = ledger(rng, "shopper,variant,basket", ("control", "treatment"), 20, 70, 110)
    for row in rows:
        if row["variant"] == "treatment":
            row["basket"] = amount(rng, 20, 130)
    control, treatment = grouped(rows, "variant", "basket").values()
    error = math.sqrt(variance(control) / len(control) + variance(treatment) / len(treatment))
    return parts(
        "experiment.csv holds basket values from an A/B test. What is Welch's t statistic (unequal variances) "
        "for treatment minus control, to 3 decimals?",
        files={"experiment.csv": as_csv(rows)},
        checks=[near((fmean(treatment) - fmean(control)) / error, 3)],
        code="""
            baskets = pd.read_csv("experiment.csv").groupby("variant")["basket"]
            means, error = baskets.mean(), np.sqrt((baskets.var() / baskets.count()).sum())
            print(f"Welch's t: {(means['treatment'] - means['control']) / error:.3f}")
        """,
    )
