"""Calculations with known results, and no files."""

import math
from datetime import date, timedelta
from fractions import Fraction
from random import Random

from workings.evals.suites.data import amount
from workings.evals.suites.making import Parts, near, parts, task


@task
def compound_interest(rng: Random) -> Parts:
    deposit, rate, years = rng.randrange(2_000, 40_000, 50), amount(rng, 2, 7), rng.randint(6, 25)
    return parts(
        f"I deposit {deposit} dollars at a nominal {rate}% a year, compounded monthly. What is the balance "
        f"after {years} years? Round only the final result, to 2 decimals.",
        checks=[near(float(deposit * (1 + Fraction(str(rate)) / 1200) ** (12 * years)))],
        code=f'print(f"Balance: {{{deposit} * (1 + {rate} / 100 / 12) ** (12 * {years}):.2f}}")',
    )


@task
def loan_payment(rng: Random) -> Parts:
    loan, rate, months = rng.randrange(90_000, 600_000, 500), amount(rng, 3, 8), 12 * rng.randint(15, 30)
    present_value = math.fsum((1 + rate / 1200) ** -month for month in range(1, months + 1))
    return parts(
        f"A mortgage of {loan} euros is repaid in {months} equal payments, one at the end of each month. The "
        f"monthly interest rate is one twelfth of {rate}%. What is the monthly payment, to 2 decimals?",
        checks=[near(loan / present_value)],
        code=f"""
            rate = {rate} / 100 / 12
            print(f"Monthly payment: {{{loan} * rate / (1 - (1 + rate) ** -{months}):.2f}}")
        """,
    )


@task
def prime_sum(rng: Random) -> Parts:
    low = rng.randrange(1_000, 5_000, 2)
    high = low + rng.randrange(2_000, 4_000, 2)
    primes = [n for n in range(low, high) if all(n % factor for factor in range(2, math.isqrt(n) + 1))]
    return parts(
        f"What is the sum of all the prime numbers between {low} and {high}?",
        checks=[{"number": sum(primes)}],
        code=f"""
            is_prime = np.ones({high}, dtype=bool)
            for factor in range(2, len(is_prime)):
                is_prime[2 * factor :: factor] = False
            primes = np.flatnonzero(is_prime)
            print("Sum of the primes:", primes[primes > {low}].sum())
        """,
    )


@task
def acceptance_sampling(rng: Random) -> Parts:
    lot, faulty, drawn = rng.randint(300, 600), rng.randint(15, 30), rng.randint(25, 45)
    accepted = sum(math.comb(faulty, found) * math.comb(lot - faulty, drawn - found) for found in range(3))
    return parts(
        f"A lot of {lot} valves has {faulty} faulty ones. An inspector draws {drawn} at random without "
        "replacement, and rejects the lot on finding three or more faulty valves. What is the exact "
        "probability of rejection? Give it as a number between zero and one, to 4 decimals.",
        checks=[near(1 - accepted / math.comb(lot, drawn), 4)],
        code=f"""
            from math import comb
            ways = sum(comb({faulty}, k) * comb({lot} - {faulty}, {drawn} - k) for k in range(3, {drawn} + 1))
            print(f"Probability of rejection: {{ways / comb({lot}, {drawn}):.4f}}")
        """,
    )


@task
def working_days(rng: Random) -> Parts:
    first = date(2021, 1, 1) + timedelta(rng.randrange(700))
    span = [first + timedelta(offset) for offset in range(rng.randint(400, 1200))]
    return parts(
        f"A contract runs from {first} to {span[-1]}, both days included. How many of its days are working "
        "days, Monday to Friday? Take no account of public holidays.",
        checks=[{"number": sum(day.weekday() < 5 for day in span)}],
        code=f'print("Working days:", len(pd.bdate_range("{first}", "{span[-1]}")))',
    )
