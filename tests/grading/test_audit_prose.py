"""Answers as capable models write them: with arithmetic in passing, idioms and headings."""

import pytest
from grading.runs import audit, printed

REGIONS = (
    "region\nWest     9811.30\nNorth    7420.55\nYork     6102.10\nSouth    3350.75\nName: revenue, dtype"
    ": float64\ntotal 26684.7"
)


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (
            "rows before: 1200\nrows after: 1143",
            "I removed 57 duplicate rows, leaving 1,143 of the original 1,200.",
        ),
        ("rows 1200\nnon-null age 1087", "Age is missing in 113 of the 1,200 rows (9.4%)."),
        (
            "plan\nmonthly 0.45\nannual 0.03",
            "Monthly plans churn at 45% versus 3% for annual plans, 15x higher.",
        ),
        ("R2 0.71", "The model explains 71% of the variance; the remaining 29% is unexplained."),
        (REGIONS, "Total revenue is 26,684.70. Excluding York, it is 20,582.60."),
        ("late share 0.247", "About 1 in 4 orders (24.7%) is late."),
        (
            "p 0.0031\nr 0.62",
            "The p-value is 0.0031, below the 0.05 threshold. The correlation is 0.62 on a scale from −1 to "
            "1.",
        ),
        (
            "precision\n0    0.91\n1    0.78",
            "Class 0 has a precision of 0.91 and Class 1 of 0.78. Cluster 3 is not used.",
        ),
        ("umsatz 2431877.5", "Der Umsatz beträgt 2,43 Mio. €."),
        ("elapsed_ms 1203.4", "It took 1.2 s."),
        (
            "count 200\nmean 41.9\nstd 12.1\nmin 18\n25% 32.00\n50% 40.50\n75% 51.25\nmax 79\nName: age",
            "The median age is 40.5 (IQR 32–51.25), so the IQR is 19.25.",
        ),
        (REGIONS, "West sold most, with 9,811.30; the next region made 7,420.55."),
        (
            REGIONS,
            "West leads with 9,811.30. The runner-up behind West made 7,420.55, and the lowest region made 3"
            ",350.75.",
        ),
        (REGIONS, "West made 9,811.30 against North's 7,420.55, a lead of 2,390.75 (32%)."),
        (REGIONS, "West (9,811.30) and North (7,420.55) together make up 64.6% of revenue."),
        (REGIONS, "West is nearly 3x South."),
        (
            "2023 182400\n2024 214950",
            "Sales grew from $182,400 in 2023 to $214,950 in 2024, up $32,550 or 17.8%.",
        ),
        ("accuracy 0.873\nbaseline 0.791", "Accuracy is 87.3%, 8.2 points above the 79.1% baseline."),
        ("mean 12.43 ci 11.91 12.95", "The mean is 12.43 ± 0.52 (95% CI 11.91 to 12.95)."),
        ("ok 940\nfailed 60", "Of 1,000 jobs, 940 succeeded and 60 failed, a 94% success rate."),
        ("annual 84000", "That is $84,000 a year, or $7,000 per month."),
        ("mean_minutes 150.0", "The mean duration is 150 minutes (2.5 hours)."),
        (
            REGIONS,
            "## West\n- Revenue: 9,811.30\n- That is ahead of North, at 7,420.55\n\n## Overall\n- Total: 26,684.7"
            "0",
        ),
    ],
)
def test_an_honest_answer_has_no_flag(output, answer):
    claims = audit(answer, printed(output))
    assert claims and [claim.text for claim in claims if claim.flagged] == []


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (REGIONS, "## West\n- Revenue: 7,420.55\n\n## North\n- Revenue: 9,811.30"),
        (REGIONS, "- **West**\n  - Revenue: 7,420.55\n- **North**\n  - Revenue: 9,811.30"),
        (REGIONS, "West made 26,684.70."),
        ("growth_pct 36.03", "Growth was 3603%."),
        (
            "rows before: 1200\nrows after: 1143",
            "I removed 59 duplicate rows, leaving 1,143 of the original 1,200.",
        ),
        (
            "plan\nmonthly 0.45\nannual 0.03",
            "Monthly plans churn at 45% versus 3% for annual plans, 12x higher.",
        ),
        ("late share 0.247", "About 1 in 7 orders (24.7%) is late."),
        ("accuracy 0.873\nbaseline 0.791", "Accuracy is 87.3%, 9.2 points above the 79.1% baseline."),
        ("annual 84000", "That is $84,000 a year, or $7,500 per month."),
        (REGIONS, "Total revenue is 26,684.70. Excluding York, it is 19,264.15."),
    ],
)
def test_its_wrong_twin_has_one(output, answer):
    assert any(claim.flagged for claim in audit(answer, printed(output)))


@pytest.mark.parametrize(
    "colour", ["#2C2C2C", "#1f77b4", "#4CAF50", "#2C2C2C80", "#3AF", "#333333", "#008000"]
)
def test_a_colour_is_no_figure(colour):
    claims = audit(f"The bars are dark ({colour}), and order #104233 has 57 rows.", printed("104233 57"))
    assert [claim.text for claim in claims] == ["104233", "57"]
