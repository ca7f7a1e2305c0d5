"""The three shipped pose recipes, each timed from an empty folder. Takes about 25 minutes."""

from figures import show, timed_command, work_folder

from headforge.files import read_json
from headforge.outputs import require_empty

TARGETS = {  # recipe: minutes, then metrics
    "pose": ("≤ 5", {"rmse": "≤ 0.04"}),
    "pose-paper": ("≤ 15", {"mse": "≤ 0.0003"}),
    "pose-full": ("≤ 30", {"rmse": "≤ 0.02", "interval_coverage": "0.90 to 0.98"}),
}

if __name__ == "__main__":
    folder, chosen = work_folder(__doc__, list(TARGETS))
    for recipe in chosen:
        minutes, targets = TARGETS[recipe]
        require_empty(folder / recipe)
        seconds, peak_gb = timed_command("run", recipe, "-o", folder / recipe)
        show(f"{recipe}: minutes", seconds / 60, minutes)
        show(f"{recipe}: peak memory (GB)", peak_gb, "< 3")
        scores = read_json(folder / recipe / "metrics.json")
        for key in ("mse", "rmse", "interval_coverage", "flagged_share"):
            show(f"{recipe}: {key}", scores["metrics"][key], targets.get(key, ""))
        for name, baseline in scores["baselines"].items():
            for key in ("mse", "rmse"):
                show(f"{recipe}: {name} {key}", baseline[key])
