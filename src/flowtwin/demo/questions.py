"""The scenario files that come with flowtwin."""

from pathlib import Path


def scenario_files() -> list[Path]:
    """The questions that the demo asks of its department, in order of name."""
    here = Path(__file__).resolve().parent
    # A wheel carries them beside this module. A checkout keeps them at its top, where people look for examples.
    for folder in (here / "scenarios", here.parents[2] / "scenarios"):
        if files := sorted(folder.glob("*.toml")):
            return files
    raise FileNotFoundError(f"The demo's scenario files are missing from {here}. Install flowtwin again.")
