# What does GRPO add to the default run's student, and do its draws matter?
# The supervised phase is taken from a finished default run. `python benchmarks/grpo.py` runs this.
common:
  evaluate.validation_questions: 0
  evaluate.test_questions: {generated: 200}
  evaluate.tested: final
  evaluate.base: false
  evaluate.ways: [reasoning]
variants:
  supervised:
  uniform: {train.further.method: grpo, train.further.draws: uniform}
  curriculum: {train.further.method: grpo}
