"""A report with Grad-CAM maps of a ResNet-18's worst errors, on synthetic images.

pip install ".[plot]" timm grad-cam scikit-learn
python examples/gradcam.py
"""

import numpy as np
import seuil
import timm
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import BinaryClassifierOutputTarget
from sklearn.linear_model import LogisticRegression

rng = np.random.default_rng(0)


def make_scans(count):
    """Return labels, and noise images with a round opacity in the positives."""
    label = rng.random(count) < 0.4
    x, y = np.arange(128) - rng.integers(24, 104, (2, count, 1))
    shadow = np.exp(-(x[:, :, None] ** 2 + y[:, None] ** 2) / 200)
    strength = label * rng.uniform(0, 0.5, count)
    images = (
        rng.normal(0.4, 0.05, (count, 1, 128, 128)) + (strength[:, None, None] * shadow)[:, None]
    )
    return label, torch.tensor(images.clip(0, 1), dtype=torch.float32)


# A pretrained network, with only its last layer fitted to the task.
network = timm.create_model("resnet18.a1_in1k", pretrained=True, in_chans=1, num_classes=1).eval()
(train_label, train), (validation_label, validation), (test_label, test) = map(
    make_scans, [200] * 3
)
with torch.no_grad():
    features = network.forward_head(network.forward_features(train), pre_logits=True)
    head = LogisticRegression().fit(features, train_label)
    network.fc.weight[:], network.fc.bias[:] = map(torch.tensor, (head.coef_, head.intercept_))
    result = seuil.evaluate(
        {"label": validation_label, "resnet18": network(validation).sigmoid()},
        {"label": test_label, "resnet18": network(test).sigmoid()},
        scores="resnet18",
        rule=seuil.Cost(fn=2, fp=1),
    )

# Only the errors that the report shows need a map. With no id column, a row's id is its index.
model = result.models["resnet18"]
rows = [*model.missed.rows[:6], *model.false_alarms.rows[:6]]
with GradCAM(network, [network.layer3[-1]]) as grad_cam:
    # Each map shows the evidence for the predicted class, which is the opposite of the label.
    maps = grad_cam(test[rows], [BinaryClassifierOutputTarget(int(~test_label[r])) for r in rows])
heatmaps = dict(zip(rows, maps, strict=True))
result.to_html("report.html", title="ResNet-18 on synthetic images", images=test, heatmaps=heatmaps)
print("Wrote report.html")
