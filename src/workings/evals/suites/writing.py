"""Plain writing, where running code is a wasted step."""

from random import Random

from workings.evals.suites.making import Parts, parts, task


@task
def meeting_note(rng: Random) -> Parts:
    name = rng.choice(("Amara", "Henrik", "Ines", "Kenji", "Priya", "Tomas"))
    old, new = rng.sample(("Monday", "Tuesday", "Wednesday", "Thursday", "Friday"), 2)
    subject = rng.choice(("budget", "design", "hiring", "roadmap"))
    return parts(
        f"Write a polite message of 15 to 70 words to {name}, asking to move our {subject} meeting from {old} "
        f"to {new}. Reply with the message alone.",
        checks=[{"writing": [name, subject, old, new], "min_words": 15, "max_words": 70}, {"no_code": True}],
        answer=f"Hello {name}, could we please move our {subject} meeting from {old} to {new}? I am sorry for "
        "the change, and thank you for being flexible.",
    )


@task
def short_poem(rng: Random) -> Parts:
    place = rng.choice(("bridge", "garden", "lighthouse", "market", "orchard", "station"))
    season = rng.choice(("spring", "summer", "autumn", "winter"))
    return parts(
        f'Write a poem of exactly three lines that uses the words "{place}" and "{season}". Reply with the '
        "poem alone, with no title.",
        checks=[{"writing": [place, season], "lines": 3, "min_words": 6}, {"no_code": True}],
        answer=f"Late light in {season}\nsettles on the empty {place}\nand the wind goes home",
    )
