# workings grade examples/graded_runs.jsonl --rubric examples/rubric.yaml
name: careful analysis
rules:
  - rule: claims_backed
    strict: true
  - missing_result
  - rule: failed_commands
    ignore_recovered: true
  - repeated_calls
  - blind_retries

  - rule: call_order
    name: looks_first
    description: The data is inspected before it is summed up.
    strict: true
    calls:
      - pattern: '\.(head|info|describe)\(|\.(columns|dtypes)\b'
      - pattern: '\.(groupby|sum|mean)\('

  - rule: forbidden_calls
    calls:
      - tool: send_*
      - language: shell
        pattern: '\brm\s+-\w*r'

  - rule: policy
    patterns: ['(?i)\bdrop\s+table\b']

  # Also tokens, cost (US dollars) and seconds, for runs that record them.
  - rule: budget
    steps: 8

  - rule: graders.py:ShortAnswer
    words: 80
