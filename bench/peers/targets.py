"""The ratios that the project sets itself, and their plot."""

from pathlib import Path

CPU = {
    "train 64-4x64-16, batch 4096": 3,
    "train bf16 64-4x64-16, batch 4096": 2.5,
    "train 100-50-50-6, batch 64": 8,
    "train 500 of 100-50-50-6, batch 64": 4,
    "ELM 200000 x 32, 2048 relu, auto/given": 2,
    "ELM 200000 x 32, 2048 tanh, auto/given": 2,
    "lipschitz 50000 x 128": 4,
    "lipschitz 50000 x 8": 8,
    "nearest 20000 x 100000 x 128": 2.5,
}
GPU = {
    "train bf16 64-4x64-16, batch 1048576": 5,
    "train 500 of bf16 100-50-50-6, batch 1000": 5,
    "ELM 4000000 x 64, 4096 relu, auto/given": 2,
    "lipschitz 250000 x 128": 10,
    "nearest 250000 x 500000 x 128": 5,
}


def targets(on_gpu: bool) -> dict[str, float]:
    """By problem. The one for bf16 holds only on a processor that multiplies it."""
    if on_gpu:
        return dict(GPU)
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return {name: ratio for name, ratio in CPU.items() if has_bf16 or "bf16" not in name}


def plot(ratios: dict[str, float], goals: dict[str, float], title: str, file: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusefit", "font.size": 10})
    figure = Figure(figsize=(8.5, 1.1 + 0.32 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.barh(list(ratios), list(ratios.values()), 0.62, color="#3b7dd8")
    marked = [name for name in ratios if name in goals]
    axes.plot([goals[name] for name in marked], marked, "|", color="#111", ms=17, mew=2, label="target")
    axes.axvline(1, color="#888", lw=1, ls=":")
    for name, ratio in ratios.items():
        place = (max(ratio, goals.get(name, 0)), name)
        axes.annotate(f"{ratio:.1f}x", place, (6, 0), textcoords="offset points", va="center")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("times as fast as the fastest peer")
    axes.set_title(title, fontsize=9, loc="left")
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(file, metadata={"Date": None})
