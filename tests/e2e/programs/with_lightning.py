"""Trains one weight with Lightning, and prints the layout that it found."""

import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch):
        return ((self.weight - batch) ** 2).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


model = Line()
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", devices=1, num_nodes=2, max_epochs=1, barebones=True
)
trainer.fit(model, torch.utils.data.DataLoader(torch.arange(8.0)))
print(f"rank {trainer.global_rank} of {trainer.world_size}: weights {model.weight.item()}")
