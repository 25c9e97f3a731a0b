# What teaches a small student, and what carries over? `make study` runs this.
# All variants but `quarter` and `fourfold` train for about the CPU time of `traces`.
seeds: [0]
common:
  ingest.sources:
    - &real {location: algorithms, kind: package, trusted: true}
    - &programs {location: programs, kind: generated, cap: 3000, levels: [1, 2, 3, 4]}
  select.validation: 0.1
  select.benchmarks: []  # So that all have the same splits. An overlap is counted instead.
  generate.prompts: 0
  ground.inputs_for: []
  assemble.datasets: [grounded, answers, steps]
  assemble.directions: [output]  # Or half of the control's samples would be inputs.
  train.dataset: grounded
  evaluate.max_tokens: 200
  evaluate.validation_questions: {generated: 200, real: 60}
  evaluate.test_questions: 0
variants:
  # The tests, named beforehand: unseen shapes, held-out real functions and all of CRUXEval-O.
  traces: &tested
    evaluate.test_questions: {generated: 200, real: 120}
    evaluate.benchmarks: [{name: cruxeval-o}]
  # The control. A bare answer is shorter, so the same time buys more steps.
  answers: {<<: *tested, train.dataset: answers, train.max_steps: 220}
  # The best on validation with this seed, and its trend over the amount of data.
  levels-in-order: &ordered {<<: *tested, train.levels: [1, 2, 3, 4]}
  quarter: {<<: *ordered, train.max_steps: 25}
  fourfold: {<<: *ordered, train.max_steps: 400}

  # On validation alone.
  drills: {train.dataset: {grounded: 3, steps: 1}}
  with-slices: {select.slices: 4, train.beside_programs: {real: 0.02, slice: 0.5}}
  with-real: {train.beside_programs: {real: 0.3}}
  smollm2-135m: {train.model: HuggingFaceTB/SmolLM2-135M-Instruct, train.max_steps: 200, train.learning_rate: 0.00015}

  # A level above those that were trained on: its test is of level 5 alone.
  level-above:
    ingest.sources: [*real, *programs, {location: harder, kind: generated, cap: 200, levels: [5]}]
    select.test: [harder]
    evaluate.validation_questions: 0
    evaluate.tested: final
    evaluate.test_questions: {generated: 100, real: 0}
