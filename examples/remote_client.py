"""Drives an arm from a policy on another machine, with openpi's client.

    tops serve POLICY                       # there
    python examples/remote_client.py ws://HOST:8000 "go to the target"

The arm here is a point that follows position targets, and reports `hand` and `target`. Replace it
with your own, under the keys that your policy learned from. TOPS_API_KEY is sent if it is set.
"""

import argparse
import os
import time

import numpy as np
from numpy.typing import NDArray
from openpi_client.websocket_client_policy import WebsocketClientPolicy


class Arm:
    def __init__(self) -> None:
        self.hand, self.target = np.array([-60.0, 40.0]), np.array([50.0, -30.0])

    def observe(self) -> dict[str, NDArray[np.float64]]:
        return {"hand": self.hand, "target": self.target}

    def move(self, action: NDArray[np.float32]) -> None:
        self.hand = action.astype(np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description="Drives an arm from a remote policy.")
    parser.add_argument("url")
    parser.add_argument("instruction", nargs="?")
    parser.add_argument("--chunks", type=int, default=4)
    arguments = parser.parse_args()

    client = WebsocketClientPolicy(arguments.url, api_key=os.environ.get("TOPS_API_KEY"))
    policy = client.get_server_metadata()
    tick = 1 / policy["fps"] if policy["fps"] else 0
    arm = Arm()
    for _ in range(arguments.chunks):
        chunk = client.infer(arm.observe() | {"prompt": arguments.instruction})["actions"]
        for action in chunk[: policy["executed"]]:
            arm.move(action)
            time.sleep(tick)
    print(f"distance to the target: {np.linalg.norm(arm.hand - arm.target):.1f}")


if __name__ == "__main__":
    main()
