"""embed.py OUTPUT.c FATBIN...: writes the table `gpu_images` that core/cuda/driver.h declares."""

import sys
from pathlib import Path


def main(output: str, *inputs: str) -> None:
    lines = ['#include "core/cuda/driver.h"']
    fatbins = [Path(name) for name in inputs]
    for path in fatbins:
        data = path.read_bytes()
        words = (int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8))
        lines += [f"static const uint64_t {path.stem}[] = {{", *(f"{w:#x}," for w in words), "};"]
    entries = "".join(f'{{"{path.stem}", {path.stem}}}, ' for path in fatbins)
    lines.append(f"const GpuImage gpu_images[] = {{{entries}{{0}}}};")
    lines.append(f'_Static_assert({len(fatbins)} <= GPU_MAX_MODULES, "a slot for each");')
    Path(output).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
