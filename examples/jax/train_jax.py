"""Trains a small network on scikit-learn's handwritten digits, data-parallel, with JAX."""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from sklearn.datasets import load_digits

STEPS = 400
BATCH_PER_DEVICE = 48
LEARNING_RATE = 0.5

Weights = dict[str, Any]


def initial_weights() -> Weights:
    random = np.random.default_rng(0)
    return {
        "hidden": random.normal(0, 0.15, (64, 64)).astype(np.float32),
        "hidden_bias": np.zeros(64, np.float32),
        "output": random.normal(0, 0.15, (64, 10)).astype(np.float32),
        "output_bias": np.zeros(10, np.float32),
    }


def predict(weights: Weights, images: Any) -> Any:
    hidden = jax.nn.relu(images @ weights["hidden"] + weights["hidden_bias"])
    return hidden @ weights["output"] + weights["output_bias"]


def cross_entropy(weights: Weights, images: Any, labels: Any) -> Any:
    log_likelihood = jax.nn.log_softmax(predict(weights, images)) * jax.nn.one_hot(labels, 10)
    return -jnp.mean(log_likelihood.sum(axis=1))


def train_step(weights: Weights, images: Any, labels: Any) -> tuple[Weights, Any]:
    loss, gradients = jax.value_and_grad(cross_entropy)(weights, images, labels)
    return jax.tree.map(lambda w, g: w - LEARNING_RATE * g, weights, gradients), loss


def train(images: Any, labels: Any) -> Weights:
    mesh = Mesh(np.array(jax.devices()), ("batch",))
    split = NamedSharding(mesh, PartitionSpec("batch"))
    step_everywhere = jax.jit(train_step, out_shardings=NamedSharding(mesh, PartitionSpec()))
    random = np.random.default_rng(jax.process_index())
    weights = initial_weights()
    for step in range(1, STEPS + 1):
        rows = random.choice(len(images), BATCH_PER_DEVICE * jax.local_device_count())
        batch = [jax.make_array_from_process_local_data(split, a[rows]) for a in (images, labels)]
        weights, loss = jax.block_until_ready(step_everywhere(weights, *batch))
        if step % 100 == 0 and jax.process_index() == 0:
            print(f"step {step}: loss {float(loss):.4f}")
    return {name: np.asarray(value) for name, value in weights.items()}


def main() -> None:
    jax.distributed.initialize()
    pixels, labels = load_digits(return_X_y=True)
    images = (pixels / 16).astype(np.float32)
    held_out = np.arange(len(images)) % 5 == 0

    weights = train(images[~held_out], labels[~held_out])

    digest = hashlib.sha256(b"".join(value.tobytes() for value in weights.values()))
    print(f"rank {jax.process_index()} of {jax.process_count()}: weights {digest.hexdigest()[:16]}")
    if jax.process_index() == 0:
        np.savez("model.npz", **weights)
        correct = predict(weights, images[held_out]).argmax(axis=1) == labels[held_out]
        print(f"test accuracy {correct.mean():.4f}")


if __name__ == "__main__":
    main()
