"""Write src/model.mlir and tests/forward.npz. Only this needs `pip install torch torch-mlir`."""

from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx

HERE = Path(__file__).resolve().parent


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(32, 8)
        self.linear = torch.nn.Linear(8, 3)

    def forward(self, tokens):
        return self.linear(self.embedding(tokens).mean(1).relu()).softmax(1)


torch.manual_seed(0)
model, tokens = Classifier().eval(), torch.randint(32, (5, 4))
module = fx.export_and_import(
    model,
    tokens,
    func_name="forward",
    output_type="linalg-on-tensors",
    dynamic_shapes={"tokens": {0: torch.export.Dim("batch")}},
)
text = module.operation.get_asm(enable_debug_info=True)
for folder in (Path(torch.__file__).parents[1], HERE):  # so the text is the same on any machine
    text = text.replace(f'"{folder}/', '"')
(HERE / "src/model.mlir").write_text(text)
np.savez(HERE / "tests/forward.npz", in0=tokens.numpy(), out0=model(tokens).detach().numpy())
