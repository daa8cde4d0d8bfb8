"""One rank of a distributed training and evaluation run: `torch_ranks.py RANK OUTPUT_DIRECTORY`."""

import sys
from pathlib import Path

import seuil
import seuil.torch
import torch

#: Row boundaries of the ranks for each case. In "empty", rank 1 has no rows.
SHARDS = {"uneven": (0, 13, 200), "empty": (0, 200, 200)}
RULE = seuil.Cost(fn=3, fp=1)


def make_data():
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(200, 3, generator=generator)
    # The logits of rank 0 are in [0, 1], so they are indistinguishable from probabilities.
    logits[:13] = torch.rand(13, 3, generator=generator)
    return logits, torch.randint(3, (200,), generator=generator)


def make_metrics(**options):
    return {
        "auc": seuil.torch.AUROC("multiclass", num_classes=3, average=None, **options),
        "cuts": seuil.torch.BestThreshold(RULE, "multiclass", num_classes=3, **options),
    }


def main(rank, output_directory):
    store = Path(output_directory, "store").as_uri()
    torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    results = {}
    for case, bounds in SHARDS.items():
        logits, target = (column[bounds[rank] : bounds[rank + 1]] for column in make_data())
        model = torch.nn.Linear(3, 3)
        model.metrics = torch.nn.ModuleDict(make_metrics())
        wrapped = torch.nn.parallel.DistributedDataParallel(model)
        wrapped(torch.ones(1, 3)).sum().backward()
        for name, metric in model.metrics.items():
            for start in range(0, len(target), 32):
                metric.update(logits[start : start + 32], target[start : start + 32])
            results[case, name] = metric.compute()
            # After gathering, each rank's state must contain only its local rows.
            metric.update(logits[:0], target[:0])
            assert torch.equal(metric.compute(), results[case, name])
            results[case, f"{name} on step"] = make_metrics(dist_sync_on_step=True)[name](
                logits, target
            )
    torch.save(results, Path(output_directory, f"{rank}.pt"))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
