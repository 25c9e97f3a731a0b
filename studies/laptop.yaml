# What teaches a small student, and what carries over? `make study` runs this.
# Each variant is the default run with one change, and about the same CPU time for training.
seeds: [0]
common:
  generate.prompts: 0
  assemble.datasets: [grounded, answers, steps]
  assemble.directions: [output]
  train.dataset: grounded
  evaluate.validation_questions: {generated: 150}
  evaluate.test_questions: 0
variants:
  # The tests, named beforehand: unseen shapes, held-out real functions and all of CRUXEval-O.
  traces: &tested
    evaluate.test_questions: {generated: 200, real: 200}
    evaluate.benchmarks: [{name: cruxeval-o}]
  # The control. A bare answer is shorter, so the same time buys more steps.
  answers: {<<: *tested, train.dataset: answers, train.max_steps: 500}

  # On validation alone.
  drills: {train.dataset: {grounded: 3, steps: 1}}
  levels-in-order: {train.levels: [1, 2, 3, 4]}
  with-slices: {select.slices: 4, train.beside_programs: {real: 0.02, slice: 0.5}}
  all-layers: {train.layers: 30, train.max_steps: 220}
  granite-350m: {train.model: ibm-granite/granite-4.0-350m, train.max_steps: 70, train.learning_rate: 0.00005}

  # The trend over the amount of data.
  quarter: {train.max_steps: 68}
  half: {train.max_steps: 135}

  # A level above those that were trained on: its test is of level 5 alone.
  level-above:
    ingest.sources:
      - {location: programs, kind: generated, cap: 2000, levels: [1, 2, 3, 4]}
      - {location: harder, kind: generated, cap: 200, levels: [5]}
    select.test: [harder]
    evaluate.test_questions: {generated: 200}
