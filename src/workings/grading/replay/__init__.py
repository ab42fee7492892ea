"""Runs a recorded run's code again, with no model.

script        what to do, read from the trace       inputs        the files that it needs, and stand-ins
runner        does it in a sandbox                  edits         the editor's steps
steps         compares each step                    contents      compares files
figures       compares each claim                   places        finds a figure in another output
perturbation  judges the rounds on changed data     session       all of these in order, traced
"""
