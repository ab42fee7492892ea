"""What the export, the import and the container agree on."""

WORKDIR = "/app"
ANSWER_FILE = "answer.txt"
CODE_FILE = "chart.py"
REFERENCE_FILE = "reference.json"
OUR_MARK = "workings_version"
"""In the metadata of task.toml. The task's checks are then in tests/task.yaml."""

HOW_TO_ANSWER = (
    f"\n\n---\n\nWork in {WORKDIR}: any files that you were given are there, and any that you make belong there. "
    f"Write your final reply to the user, or your question for them, to {WORKDIR}/{ANSWER_FILE}."
)
HOW_TO_CHART = (
    f" Draw charts with matplotlib, save them as image files, and save the script that does so as "
    f"{WORKDIR}/{CODE_FILE}. It will be run again, so name files in it by relative paths."
)
