"""Questions and their reward, in the forms that other projects' trainers take.

`stored` and `generated` give the rows. `dataset` makes of them a data set for trl or verl,
`reasoning_gym` one for that project, and `taskset` a task set for verifiers.
"""
