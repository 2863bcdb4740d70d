"""Acting through a server, with the client, keys and pictures of openpi's LIBERO example."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tops import Error, InstructionError, ObservationError
from tops.eval.libero.cameras import FRONT, WRIST, Cameras
from tops.eval.libero.world import ACTION_NAMES, USUAL_STATE
from tops.eval.simulator import Vector

EXECUTED = 5  # openpi's own choice
_DRAWN_SIDE, _SENT_SIDE = 256, 224
_KEYS = {"observation/image": FRONT, "observation/wrist_image": WRIST}
# The protocol's errors are only text. These words mark a tops policy's refusals.
_REFUSALS = {
    "; the nearest: ": InstructionError,
    "far outside the demonstrations": ObservationError,
}


class RemoteActor:
    def __init__(self, address: str, executed: int) -> None:
        self._address, self._executed = address, executed

    @contextmanager
    def connection(self) -> Iterator[Any]:
        from openpi_client.websocket_client_policy import WebsocketClientPolicy
        from websockets.exceptions import WebSocketException

        try:
            client = WebsocketClientPolicy(self._address, api_key=os.environ.get("TOPS_API_KEY"))
        except (OSError, ValueError, TypeError, WebSocketException) as error:
            advice = ": set TOPS_API_KEY to its key" if "HTTP 401" in str(error) else ""
            raise Error(f"cannot connect to {self._address}: {error}{advice}") from error
        try:
            yield client
        except WebSocketException as error:
            raise Error(f"lost the connection to {self._address}: {error}") from error
        finally:
            client._ws.close()  # the client has no method for it

    @contextmanager
    def episode(
        self, cameras: Cameras, text: str, seed: int
    ) -> Iterator[Callable[[Vector], Vector]]:
        """The protocol has no reset and no seed, so each episode has a connection of its own."""
        from openpi_client.image_tools import resize_with_pad

        planned: deque[Vector] = deque()

        def act(state: Vector) -> Vector:
            if not planned:
                request = {"observation/state": state[USUAL_STATE], "prompt": text}
                for key, camera in _KEYS.items():
                    turned = np.ascontiguousarray(cameras.picture(camera, _DRAWN_SIDE)[::-1, ::-1])
                    request[key] = resize_with_pad(turned, _SENT_SIDE, _SENT_SIDE)
                planned.extend(self._ask(client, request))
            return planned.popleft()

        with self.connection() as client:
            yield act

    def _ask(self, client: Any, request: dict[str, Any]) -> Vector:
        try:
            actions = np.asarray(client.infer(request)["actions"], np.float64)
        except RuntimeError as error:
            kind = next((kind for mark, kind in _REFUSALS.items() if mark in str(error)), Error)
            raise kind(" ".join(str(error).split())) from error
        except (LookupError, TypeError, ValueError) as error:
            raise Error(f"the server's reply holds no array of actions: {error!r}") from error
        size = len(ACTION_NAMES)
        if actions.shape[1:] != (size,) or len(actions) < self._executed:
            raise Error(
                f"the server's actions have the shape {actions.shape}, but LIBERO takes {size} "
                f"numbers for each of {self._executed} steps (--executed)"
            )
        if not np.isfinite(actions).all():
            raise Error("the server's actions are not finite")
        return actions[: self._executed]
