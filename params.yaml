# `codeio params` prints every setting with its meaning, and any of them can be added here.
# For one run: `codeio run --set KEY=VALUE` or `dvc exp run -S ++KEY=VALUE`.
# Keys and tokens never go here: they come from the environment.

profile: cpu  # cpu, gpu or paper: it fills in the rest.

ingest:
  sources: [{"location": "algorithms", "kind": "package", "trusted": true}, {"location": "programs", "kind": "generated", "cap": 3000, "levels": [1, 2, 3, 4]}]  # The code.

teacher:
  backend: transformers  # transformers, vllm, or openai with a base_url.
  model: ibm-granite/granite-4.0-350m
  max_tokens: 256  # A large teacher needs 2048 or more.
  temperature: 0.0

generate:
  prompts: 24  # How many the teacher gets; null is all.

revise:
  turns: 1  # Further tries for a wrong answer.

train:
  model: ibm-granite/granite-4.0-350m  # The student.
  dataset: mixed  # codeio, codeio_pp, grounded, answers, mixed or steps.
  max_steps: 100  # null is one pass.
  batch_size: 4
  learning_rate: 1.5e-05

evaluate:
  validation_questions: {"generated": 20, "real": 2}  # These choose the checkpoint.
  test_questions: {"generated": 200, "real": 20}  # These give the score.
  benchmarks: []  # Such as [{name: cruxeval-o}].
