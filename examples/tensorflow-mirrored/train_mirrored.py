"""Trains a small network on scikit-learn's handwritten digits with MultiWorkerMirroredStrategy.

The loop is written out because Keras 3's `fit` does not support this strategy.
"""

import hashlib
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

STEPS = 300
BATCH_PER_REPLICA = 48
LEARNING_RATE = 0.5


def create_weights() -> list[Any]:
    values = [
        tf.random.stateless_normal((64, 64), seed=(0, 1), stddev=0.15),
        tf.zeros(64),
        tf.random.stateless_normal((64, 10), seed=(0, 2), stddev=0.15),
        tf.zeros(10),
    ]
    return [tf.Variable(value, aggregation=tf.VariableAggregation.MEAN) for value in values]


def predict(weights: list[Any], images: Any) -> Any:
    hidden, hidden_bias, output, output_bias = weights
    return tf.nn.relu(images @ hidden + hidden_bias) @ output + output_bias


def train(strategy: Any, weights: list[Any], images: Any, labels: Any) -> None:
    def batches(context: Any) -> Any:
        examples = tf.data.Dataset.from_tensor_slices((images, labels))
        own = examples.shard(context.num_input_pipelines, context.input_pipeline_id)
        return own.shuffle(len(images), seed=0).repeat().batch(BATCH_PER_REPLICA)

    def replica_step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = predict(weights, images)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        for variable, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            variable.assign_sub(LEARNING_RATE * gradient)
        return loss

    def mean_loss_of_step(iterator: Any) -> Any:
        return strategy.reduce("mean", strategy.run(replica_step, next(iterator)), axis=None)

    train_step = tf.function(mean_loss_of_step, autograph=False)
    iterator = iter(strategy.distribute_datasets_from_function(batches))
    for step in range(1, STEPS + 1):
        loss = train_step(iterator)
        if step % 100 == 0 and strategy.extended.should_checkpoint:
            print(f"step {step}: loss {loss:.4f}")


def main() -> None:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    pixels, labels = load_digits(return_X_y=True)
    images = (pixels / 16).astype(np.float32)
    held_out = np.arange(len(images)) % 5 == 0

    with strategy.scope():
        weights = create_weights()
    train(strategy, weights, images[~held_out], labels[~held_out])

    values = [variable.numpy() for variable in weights]
    digest = hashlib.sha256(b"".join(value.tobytes() for value in values)).hexdigest()[:16]
    cluster = strategy.cluster_resolver
    workers = cluster.cluster_spec().num_tasks("worker")
    print(f"rank {cluster.task_id} of {workers}: weights {digest}")
    if strategy.extended.should_checkpoint:
        np.savez("model.npz", *values)
        correct = np.argmax(predict(values, images[held_out]), axis=1) == labels[held_out]
        print(f"test accuracy {correct.mean():.4f}")


if __name__ == "__main__":
    main()
