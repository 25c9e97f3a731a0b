"""How the profiles differ from the defaults, which are the laptop's."""

from typing import TYPE_CHECKING, Any, Literal

PROFILES: dict[str, dict[str, Any]] = {
    "cpu": {},
    "gpu": {
        "run.shards": 64,
        "ingest.sources": [{"location": "algorithms", "kind": "package", "trusted": True}],
        "execute.short_lines": 100,
        "select.max_code_chars": None,
        "select.validation": 0.05,
        "select.test": 0.05,
        "prompt.template": "full",
        "teacher.backend": "vllm",
        "teacher.model": "Qwen/Qwen2.5-Coder-32B-Instruct",
        "teacher.max_tokens": 2048,
        "teacher.temperature": 0.7,
        "teacher.stop_early": False,
        "teacher.concurrency": 256,
        "teacher.vllm_all_gpus": True,
        "teacher.vllm_options": {"max-model-len": 16384},
        "generate.prompts": None,
        "ground.use": "wrong",
        "ground.max_tokens": 1500,
        "gate.min_functions": 100,
        "gate.min_samples": 1024,
        "train.model": "Qwen/Qwen2.5-Coder-7B",
        "train.dataset": "codeio_pp",
        "train.max_steps": None,
        "train.batch_size": 1024,
        "train.group_size": 1,
        "train.micro_batch_size": 2,
        "train.learning_rate": 1e-5,
        "train.final_learning_rate": None,
        "train.betas": [0.9, 0.999],
        "train.warmup_steps": 0,
        "train.max_length": 4096,
        "train.beside_programs": {},
        "train.checkpoints": 4,
        "train.sharded": True,
        "train.general.data": "allenai/tulu-3-sft-mixture",
        "train.further.batch_size": 64,
        "train.further.learning_rate": 1e-6,
        "train.further.max_tokens": 2048,
        "evaluate.backend": "vllm",
        "evaluate.concurrency": 256,
        "evaluate.vllm_all_gpus": True,
        "evaluate.max_tokens": 2048,
        "evaluate.open_answer": False,
        "evaluate.stop_early": False,
        "evaluate.validation_questions": 1000,
        "evaluate.test_questions": 4000,
        "evaluate.benchmarks": [{"name": "cruxeval-i"}, {"name": "cruxeval-o"}],
    },
}
# The paper's experiment on its authors' public samples. studies/paper.yaml has the three runs.
PROFILES["paper"] = PROFILES["gpu"] | {
    "select.validation": 0.0,
    "select.test": 0.0,
    "generate.prompts": 0,
    "ground.use": "never",
    "assemble.datasets": ["imported"],
    "assemble.imported": "hf://datasets/hkust-nlp/CodeIO-PyEdu-Reasoning",
    "gate.min_functions": 1,
    "train.dataset": "imported",
    "train.checkpoints": 1,
    "evaluate.validation_questions": 0,
    "evaluate.test_questions": 0,
    "evaluate.tested": "final",
    "evaluate.base": False,
    "evaluate.ways": ["reasoning"],
    "evaluate.benchmarks": [{"name": "paper"}],
}

if TYPE_CHECKING:
    ProfileName = str
else:
    ProfileName = Literal[*PROFILES]
