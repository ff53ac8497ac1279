"""Write the .mlir files beside this one again. It needs torch and torch-mlir; the tests do not."""

from pathlib import Path

import networks
import torch
from torch.nn import functional
from torch_mlir import fx


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        name = type(self).__name__.lower()
        for key, array in {**networks.weights(name), "angles": networks.ANGLES}.items():
            self.register_buffer(key, torch.tensor(array))


class Decoder(Model):
    def forward(self, tokens, mask):
        x = functional.embedding(tokens, self.embed)
        qkv = functional.linear(functional.layer_norm(x, (8,)), self.qkv)
        q, k, v = (t.reshape(-1, 6, 2, 4).transpose(1, 2) for t in qkv.split(8, 2))
        q, k = (
            t * self.angles.cos() + torch.cat([-t[..., 2:], t[..., :2]], -1) * self.angles.sin()
            for t in (q, k)
        )
        seen = torch.ones(6, 6, dtype=torch.bool).tril() & mask[:, None, None, :]
        shares = torch.where(seen, q @ k.transpose(2, 3) / 2, -torch.inf).softmax(-1)
        x = x + (shares @ v).transpose(1, 2).reshape(-1, 6, 8)
        x = functional.linear(functional.rms_norm(x, (8,), self.gain, 1e-6), self.up)
        logits = functional.linear(functional.gelu(x), self.head)
        return logits, logits[:, -1].argmax(-1)


class ConvNet(Model):
    def forward(self, x):
        x = functional.conv2d(x, self.conv, padding=1)
        x = functional.batch_norm(x, self.mean, torch.full((4,), 2.0)).relu()
        small = functional.pad(functional.max_pool2d(x, 2), (1, 1, 1, 1), "replicate")
        small = functional.conv2d(small, self.depth, groups=4)
        back = functional.conv_transpose2d(small, self.back, stride=2)
        joined = torch.cat([x, back, functional.interpolate(small, scale_factor=2.0)], 1)
        return functional.pad(joined, (1, -2)), functional.adaptive_avg_pool2d(joined, 1)


class Cell(Model):
    def forward(self, x, h, c):
        h, c = torch.lstm_cell(x, (h, c), self.input, self.hidden, self.bias, 0 * self.bias)
        return h, c, c.sum(), x


for model in (Decoder(), ConvNet(), Cell()):
    name = type(model).__name__.lower()
    given = [torch.tensor(array) for array in networks.inputs(name, 3)]
    sizes = [{0: torch.export.Dim("batch")}] * len(given)
    module = fx.export_and_import(
        model, *given, func_name=name, output_type="linalg-on-tensors", dynamic_shapes=sizes
    )
    Path(__file__).with_name(f"{name}.mlir").write_text(str(module))
