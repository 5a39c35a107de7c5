#!/usr/bin/env python3
"""Checks a program's SASS, and prints each fused kernel's register count. Requires cuobjdump and nvdisasm."""

import argparse
import re
import subprocess
import sys

TENSOR_CORE_MMA = r"HG?MMA\.\S+\.F32\.BF16"
WGMMA = r"HGMMA"
VECTOR_LOADS = r"LDG\.E\.128"
VECTOR_STORES = r"STG\.E\.128"
VECTOR_COPIES = r"LDGSTS\S*\.128|UBLKCP"
SPILLS = r"\b(STL|LDL)\b"
# Floating-point atomics without a native instruction compile to a compare-and-swap loop.
FLOAT_ATOMICS = r"\b(ATOM[GS]?|REDG?)\.\S*(F16|F32|F64|CAS)"

FUSED = (TENSOR_CORE_MMA, VECTOR_LOADS, VECTOR_STORES, VECTOR_COPIES)
WGMMA_FUSED = (WGMMA, *FUSED)
# The instructions that every instantiation of a kernel must contain. None of these kernels may spill registers.
REQUIRED_INSTRUCTIONS = {
    "mlp_forward_kernel": FUSED,
    "mlp_backward_kernel": FUSED,
    "project_kernel": FUSED,
    "project_backward_kernel": FUSED,
    "weight_gradient_kernel": (TENSOR_CORE_MMA, VECTOR_COPIES),
    "partial_sum_kernel": (VECTOR_LOADS,),
    "pipelined_mlp_forward_kernel": WGMMA_FUSED,
    "pipelined_mlp_backward_kernel": WGMMA_FUSED,
    "pipelined_project_backward_kernel": WGMMA_FUSED,
    "pipelined_weight_gradient_kernel": (WGMMA, VECTOR_COPIES),
    "activation_kernel": (VECTOR_LOADS,),
    "output_kernel": (VECTOR_LOADS,),
    "output_delta_kernel": (VECTOR_LOADS,),
    "activation_derivative_kernel": (VECTOR_LOADS,),
    "segment_sum_kernel": (VECTOR_LOADS,),
    "long_segment_sum_kernel": (VECTOR_LOADS,),
    "product_sequence_kernel": (TENSOR_CORE_MMA,),
}
HOPPER = "sm_90a"


def list_architectures(program: str) -> list[str]:
    """Returns the architectures for which `program` contains SASS."""
    listing = subprocess.run(["cuobjdump", "--list-elf", program], check=True, capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"\.(sm_\w+)\.cubin", listing)))


def dump_functions(program: str, architecture: str, dump_flag: str) -> dict[str, str]:
    """Returns cuobjdump's `dump_flag` output for each function, keyed by mangled name."""
    command = ["cuobjdump", dump_flag, "--gpu-architecture", architecture, program]
    parts = re.split(r"Function :? ?(\w+)", subprocess.run(command, check=True, capture_output=True, text=True).stdout)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def find_violations(program: str, architecture: str) -> list[str]:
    code = dump_functions(program, architecture, "--dump-sass")
    usage = dump_functions(program, architecture, "--dump-resource-usage")
    violations = [
        f"{name} has a floating-point atomic" for name, text in code.items() if re.search(FLOAT_ATOMICS, text)
    ]
    for kernel, patterns in REQUIRED_INSTRUCTIONS.items():
        # A mangled name prefixes each identifier with its length.
        names = sorted(name for name in code if f"{len(kernel)}{kernel}" in name)
        if not names:
            violations.append(f"{kernel} is missing")
        for name in names:
            is_for_hopper = kernel.startswith("pipelined") or re.search(r"BlockShape\w+Lb1E", name) is not None
            # On other architectures those kernels are empty.
            if is_for_hopper and architecture != HOPPER:
                continue
            label = f"{kernel}<{', '.join(re.findall(r'(?:Li|Lb|BlockFormE)([0-9]+)E', name))}>"
            print(f"{architecture}  {label:<58} {usage[name].split()[1]}")
            violations += [
                f"{label} has no instruction matching {pattern}"
                for pattern in patterns
                if not re.search(pattern, code[name])
            ]
            if is_for_hopper and re.search(r"<(64|128)", label) and WGMMA not in code[name]:
                violations.append(f"{label} has no instruction matching {WGMMA}")
            if re.search(SPILLS, code[name]):
                violations.append(f"{label} spills registers")
    return [f"{architecture}: {violation}" for violation in violations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    program = parser.parse_args().program
    architectures = list_architectures(program)
    if not architectures:
        sys.exit(f"{program} has no GPU machine code")
    violations = [violation for architecture in architectures for violation in find_violations(program, architecture)]
    if violations:
        sys.exit("\n".join(violations))


if __name__ == "__main__":
    main()
