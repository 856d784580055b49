"""Runs every benchmark, or those that are named, each in a process of its own."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

TOPICS = [path.stem for path in sorted(Path(__file__).parent.glob("[a-z]*.py")) if "\ndef main(" in path.read_text()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(TOPICS)}")
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}"
    print(f"# Benchmarks\n\nPython {platform.python_version()}; {machine}; seed {arguments.seed}.")
    failed = []
    for topic in arguments.topics or TOPICS:
        print(f"\n## {topic}", flush=True)
        line = [sys.executable, "-m", f"benchmarks.{topic}", "--seed", str(arguments.seed)]
        if subprocess.run(line, check=False).returncode:
            failed.append(topic)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
