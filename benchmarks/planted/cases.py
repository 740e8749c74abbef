"""The table of cases. The links that a fault accepts are model-labelled."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).resolve().parent
STEPS = 12


class Case(NamedTuple):
    model: str
    variant: str  # The word on the script's command line.
    links: tuple[str, ...]  # The links that count as its cause. A harmless rewrite has none.
    change: str

    @property
    def name(self) -> str:
        return f"{self.model}/{self.variant}"

    @property
    def original(self) -> Path:
        return FOLDER / f"{self.model}_original.py"

    @property
    def script(self) -> Path:
        """The script to verify: the original if the variant's name starts so, or else the port."""
        if self.variant.startswith("original"):
            return self.original
        return FOLDER / f"{self.model}_port.py"


# For each model: the variant, its accepted links, and what it changes. The variants "original"
# and "port" change nothing in their scripts.
_TABLE = {
    "mlp": [
        ("original", "", "The original runs unchanged."),
        ("original_without_keep_prob", "", "Evaluation goes round the dropout."),
        ("original_tensorflow_draws_weights", "", "TensorFlow draws the weights, not NumPy."),
        ("port", "", "It uses Keras 3's dropout, and evaluates without keep_prob=1.0."),
        ("tensorflow_draws_weights", "", "Keras draws the weights, so NumPy's batches shift."),
        ("named_optimizer", "", "It uses tfbridge's Adam."),
        ("by_hand", "", "The step has its own tape and clipping."),
        ("starts_from_zeros", "start", "The kernels start from zeros."),
        ("default_bias", "start", "The biases start from 0, not 0.1."),
        ("trains_on_held_out", "data", "Batches are drawn from the held-out rows too."),
        ("dropout_never_on", "randomness", "The model is never called with training=True."),
        ("keep_prob_as_rate", "forward", "The share to keep is given as the share to drop."),
        ("logits_as_probs", "forward", "The loss lacks from_logits=True."),
        ("no_weight_decay", "update", "A decay of 1e-4 a step is left out."),
        ("decay_times_rate", "update", "AdamW multiplies the decay by the learning rate."),
        ("decays_biases", "update", "The biases decay too."),
        ("no_clipping", "update", "The gradients are not clipped."),
        ("clips_each", "update", "Each gradient is clipped by its own norm."),
        ("default_adam_epsilon", "update", "Adam's epsilon is Keras's 1e-7, not 1e-8."),
        ("no_staircase", "schedule", "The rate falls smoothly."),
        ("no_schedule", "schedule", "The rate stays at its first value."),
        ("wrong_decay_factor", "schedule", "The rate falls too far, from step 100."),
        ("decay_period_in_epochs", "schedule", "A period in steps is taken as one in epochs."),
        ("dropout_in_evaluation", "evaluation randomness", "Dropout stays on in evaluation."),
        ("evaluation_trains", "steps evaluation", "Evaluating makes a training step."),
    ],
    "conv": [
        ("original", "", "The original runs unchanged."),
        ("port", "", "It keeps its averages in a second layer."),
        ("explicit_padding", "", "A layer pads as padding='same' does."),
        ("eager_mode", "", "The loop runs eagerly."),
        ("default_initializer", "start", "The kernel is drawn by Glorot's rule, not He's."),
        ("averages_not_copied", "start", "The averages start from a draw of their own."),
        ("channels_reversed", "data", "The pictures are BGR."),
        ("pixels_one_level_off", "data", "One pixel in seven is off by one level of 255."),
        ("evaluation_unscaled", "data", "The held-out pictures are not divided by 255."),
        ("pads_both_sides", "forward", "A strided convolution is padded evenly."),
        ("flattens_in_other_order", "forward", "The features are flattened in another order."),
        ("default_norm_epsilon", "forward", "BatchNorm's epsilon is Keras's default."),
        ("norm_never_trains", "forward", "BatchNorm trains with its moving statistics."),
        ("l2_not_halved", "forward", "The L2 penalty is twice as large."),
        ("penalty_left_out", "forward", "The model's own losses are not added."),
        ("body_detached", "gradients", "The data's gradient stops at the head."),
        ("default_norm_momentum", "update", "BatchNorm's momentum is Keras's default."),
        ("biased_variance", "update", "The moving variance lacks the factor n / (n - 1)."),
        ("no_momentum", "update", "SGD has no momentum."),
        ("nesterov", "update", "The momentum is Nesterov's."),
        ("averages_never_move", "update", "The averages of the weights are never updated."),
        ("averages_before_update", "update", "The averages lag by a step."),
        ("evaluates_without_averages", "evaluation", "Evaluation uses the trained head."),
        ("batch_statistics_in_evaluation", "evaluation", "BatchNorm trains during evaluation."),
        ("one_step_short", "steps", "The loop ends one step early."),
    ],
    "text": [
        ("original", "", "It has dropout in dynamic_rnn, and batches from Python's random."),
        ("port", "", "Keras 3's dropout runs inside Keras's RNN loop."),
        ("unrolled", "", "The RNN is unrolled."),
        ("dropout_before_the_loop", "", "One draw gives every word its own mask."),
        ("vectors_not_loaded", "start", "The pretrained vectors are never loaded."),
        ("vectors_in_wrong_rows", "start", "The pretrained vectors are one row off."),
        ("word_ids_off_by_one", "data", "The words are numbered from another base."),
        ("truncates_sentences", "data", "The longest sentences lose their last word."),
        ("labels_out_of_order", "data", "The labels are not in the order of the sentences."),
        ("one_mask_for_all_words", "randomness", "A sentence's words share one dropout mask."),
        ("extra_dropout", "randomness", "The RNN's output gets dropout too."),
        ("padding_not_masked", "forward", "The RNN runs on over the padding."),
        ("no_forget_bias", "forward", "The forget gate lacks its added 1."),
        ("keras_gate_order", "forward", "The gates are split in Keras's order."),
        ("state_detached", "gradients", "No gradient flows back through time."),
        ("embedding_frozen", "gradients update", "The embedding is not trained."),
        ("repeated_rows_squared_apart", "update", "Adagrad squares a sparse gradient's parts."),
        ("accumulator_starts_elsewhere", "update start", "Adagrad's sums start near 0."),
    ],
    "gan": [
        ("original", "", "The original runs unchanged."),
        ("port", "", "It sets RMSprop's mean squares to one."),
        ("keras_noise", "", "The noise comes from a Keras SeedGenerator."),
        ("draws_reordered", "", "The three draws of a step are made in another order."),
        ("softplus_loss", "", "The crossentropy is written with softplus."),
        ("default_stddev", "start", "The weights are drawn with Keras's default spread."),
        ("latent_drawn_once", "randomness", "The latent vectors are drawn outside the step."),
        ("latent_seed_fixed", "randomness", "An integer seed repeats the draw at each step."),
        ("latent_uniform", "randomness", "The latent vectors are uniform, not normal."),
        ("no_input_noise", "randomness", "The critic's inputs get no noise."),
        ("noise_shared", "randomness", "Real and generated points get the same noise."),
        ("variance_as_stddev", "forward", "The noise is scaled by its variance."),
        ("default_leaky_slope", "forward", "LeakyReLU has Keras's slope of 0.3, not 0.2."),
        ("sigmoid_twice", "forward", "A sigmoid's output is taken as logits."),
        ("no_label_smoothing", "forward", "Real points are labelled 1, not 0.9."),
        ("penalty_detached", "gradients", "The gradient penalty has no gradient."),
        ("generator_trains_critic", "gradients update", "The generator's step trains both nets."),
        ("default_beta_1", "update", "Adam's beta_1 is 0.9, not 0.5."),
        ("rmsprop_starts_at_zero", "update start", "RMSprop's mean squares start at 0."),
        ("rates_swapped", "schedule update", "Each optimizer has the other's constant rate."),
        ("samples_rescaled", "evaluation", "The samples are mapped to the range from 0 to 1."),
        ("generator_steps_twice", "steps", "The generator makes two steps in each round."),
    ],
    "pipeline": [
        ("original", "", "It shuffles and repeats a Dataset."),
        ("original_summed_loss", "", "It minimizes the sum of what was a vector."),
        ("port", "", "An eager loop sums the vector loss."),
        ("vector_loss", "", "The tape differentiates the vector."),
        ("prefetched", "", "The batches are prefetched."),
        ("rate_set_from_python", "", "The loop sets the same rates itself."),
        ("scalar_starts_elsewhere", "start", "A trained scalar starts from 0."),
        ("not_normalized", "data", "The pipeline lacks its map."),
        ("other_batch_size", "data", "A batch has 10 rows, not 8."),
        ("labels_shuffled_apart", "data", "The labels get a shuffle of their own."),
        ("not_shuffled", "data randomness", "The rows come in their stored order."),
        ("shuffled_once", "data randomness", "Every epoch has the same order."),
        ("column_minus_vector", "forward", "The errors are broadcast to a square."),
        ("mean_for_sum", "forward gradients", "A vector loss is averaged, where 1.x sums it."),
        ("numpy_cuts_the_tape", "gradients", "A factor goes through NumPy."),
        ("scalar_not_trained", "gradients update", "A variable outside the model is left out."),
        ("gradients_pile_up", "update", "Accumulated gradients are never reset."),
        ("scalar_never_updated", "update", "A running mean is never updated."),
        ("integer_never_updated", "update", "An integer count is never updated."),
        ("counts_batches_for_rows", "update", "The count goes up by one for each batch."),
        ("boundary_off_by_one", "schedule", "The rate drops one step early."),
        ("not_repeated", "steps", "The Dataset ends after one epoch."),
    ],
}
MODELS = tuple(_TABLE)
CASES = tuple(
    Case(model, variant, tuple(links.split()), change)
    for model, rows in _TABLE.items()
    for variant, links, change in rows
)
