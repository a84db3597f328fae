"""One input for each kind of fault that gated kernels are known to have had."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import platform
import sys
import unittest

import numpy as np
from support.blocks import ACTIVATIONS, Block, write
from support.runner import optimize, run

# Between them: both instruction sets, weights in place and prepared, one thread and several.
SETUPS = [["--threads=1"], ["--threads=3", "--prepare"]]
if platform.machine() == "x86_64":
    SETUPS[1].append("--target=x86-64-v3")
ON_GPU = "--gpu" in sys.argv
if ON_GPU:
    SETUPS = [["--target=sm_80"], ["--target=sm_90a"]]


def gated(activation):
    return lambda g, v: ACTIVATIONS[activation](g) * v


def sums_of(packed, packing, gate):
    """A block without a down projection, whose packed sums are `packed`."""
    data = {"x": np.eye(2), "gate": np.array([packed, packed], float)}
    return Block((2,), 2, len(packed) // 2, None, gate, packing=packing, data=data)


def activation_of(values, activation):
    return sums_of([*values, *[1] * len(values)], "gate_first", gated(activation))


class Faults(unittest.TestCase):
    def check(self, block, first_row=None, rtol=1e-5, atol=1e-6):
        """Compares with the reference, and the first token's result with a known one."""
        program, arguments, wanted = write(block, "linalg")
        self.assertRegex(optimize(program, "--glu-fuse"), r"glu\.(ffn|gated_matmul)")
        for flags in SETUPS:
            results = run(program, arguments, *flags, results=len(wanted))
            for got, want in zip(results, wanted, strict=True):
                np.testing.assert_allclose(got.astype(float), want, rtol, atol, strict=True)
            if first_row is not None:
                np.testing.assert_allclose(results[0][0], first_row, rtol=2e-4)

    def test_gate_and_value_are_not_swapped(self):
        self.check(sums_of([2, 1], "gate_last", gated("silu")), [1.46212])

    def test_interleaved_units_are_not_read_as_halves(self):
        self.check(sums_of([1, 2, 3, 4], "interleaved", lambda g, v: g * v), [2, 12])

    def test_no_model_s_clamp_is_built_in(self):
        self.check(sums_of([10, 10], "gate_first", gated("silu")), [99.995])

    def test_each_gelu_is_itself(self):
        self.check(activation_of([-3], "gelu"), [-0.004050])
        self.check(activation_of([-3], "gelu_tanh"), [-0.003637])

    def test_an_intermediate_with_another_user_stays(self):
        self.check(Block((5,), 8, 12, 8, gated("silu"), near_miss="hidden_returned"))

    def test_a_bias_keeps_its_axis(self):
        for extent in ["per_unit", "per_token", "uniform", "per_element"]:
            extras = {"hidden_extras": (extent,), "epilogue_extras": (extent,)}
            self.check(Block((8,), 8, 8, 8, gated("silu"), **extras), atol=1e-5)

    def test_nothing_overflows_inside_an_activation(self):
        large = [sign * size for size in [13.24, 89, 1e4, 1e30] for sign in [1, -1]]
        for activation in ["sigmoid", "silu", "gelu", "gelu_tanh"]:
            self.check(activation_of(large, activation))

    def test_the_power_of_a_negative_number_is_real(self):
        self.check(activation_of([-1], "gelu_tanh"), [-0.15881])
        self.check(sums_of([-2, 1], "gate_first", lambda g, v: g.apply("math.powf", 3) * v), [-8])

    def test_sums_are_not_taken_in_f16(self):
        data = {"x": 256, "gate": np.array([[256.0] * 2] * 2 + [[-256.0] * 2] * 2)}
        data["value"] = np.full((4, 2), 2.0**-10)
        types = {"activation_type": "f16", "up_type": "f16", "result_type": "f16"}
        self.check(Block((2,), 4, 2, None, gated("sigmoid"), data=data, **types), [0.5, 0.5])

    def test_zero_tokens(self):
        self.check(Block((0,), 8, 12, 8, gated("silu"), dynamic=True))

    def test_a_misaligned_second_half(self):
        for hidden in [12, 3420]:
            layout = {"packing": "gate_first", "out_in": (False, False, False), "up_type": "f16"}
            self.check(Block((3,), 5, hidden, 5, gated("silu"), **layout), atol=1e-5)

    def test_a_tail_of_one_narrow_element_stays_in_its_row(self):
        for outputs in [1, 17, 33]:
            block = Block((3,), 8, 12, outputs, gated("silu"), result_type="bf16")
            self.check(block, rtol=2**-8, atol=1e-5)

    def test_nan_and_infinity_stay_with_their_token(self):
        x = np.ones((4, 5))
        x[1, 4], x[2, 0] = np.nan, np.inf
        self.check(Block((4,), 5, 19, 7, gated("silu"), dynamic=True, data={"x": x}), atol=1e-5)

    def test_the_destination_may_be_the_input(self):
        block = Block((300,), 40, 1100, 40, gated("silu"))
        program, arguments, (want,) = write(block, "glu")
        destination = program.split("outs(")[1].split(" ")[0]
        for flags in SETUPS:
            (got,) = run(program.replace(f"outs({destination} ", "outs(%v0 "), arguments, *flags)
            np.testing.assert_allclose(got, want, atol=1e-5)

    @unittest.skipIf(ON_GPU, "an interpreter would need hours; gpu-offsets.py covers it")
    def test_tokens_times_hidden_units_may_pass_32_bits(self):
        tokens, hidden = 65537, 32768
        sample = Block((3,), 2, hidden, 2, lambda g, v: g * v, dynamic=True)
        program, (x, *weights), (want,) = write(sample, "glu")
        rows = np.arange(tokens) % 3
        (got,) = run(program, [x[rows], *weights])
        np.testing.assert_allclose(got, want[rows], atol=1e-4 * abs(want).max())

    def test_runs_repeat_bit_for_bit(self):
        program, arguments, _ = write(Block((2,), 64, 4000, 64, gated("silu")), "glu")
        first, second = (run(program, arguments, *SETUPS[1])[0] for _ in range(2))
        np.testing.assert_array_equal(first, second)


unittest.main(argv=sys.argv[:1])
