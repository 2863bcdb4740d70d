"""Drawing a scene: the same pixels as robosuite's, from fewer triangles.

On a CPU, the time goes to triangles and hardly depends on the picture's size. MuJoCo draws every
mesh, in view or not, and draws them all again for the scene's mirror, such as the top of the stove.
"""

import atexit
import itertools
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tops import Error
from tops.eval.simulator import Vector

type Picture = NDArray[np.uint8]
type Mask = NDArray[np.bool_]  # over the model's geoms

FRONT, WRIST = "agentview", "robot0_eye_in_hand"
MAX_SIDE = 480  # of MuJoCo's buffer

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_WHOLE = np.array([[-1.0, -1.0], [1.0, 1.0]])  # a window: its lowest x and y, and its highest
_HIDDEN_GROUP = 5


class Cameras:
    def __init__(self, model: Any, data: Any) -> None:
        import mujoco

        self._mujoco, self._model, self._data = mujoco, model, data
        _open_gl()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, maxgeom=2000)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0  # the shapes that collide
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        is_shown = self._options.geomgroup[model.geom_group] != 0
        self._meshes: Mask = is_shown & (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)
        self._faces = np.where(self._meshes, model.mesh_facenum[model.geom_dataid], 0)

    def close(self) -> None:
        self._context.free()

    def picture(self, camera: str, side: int) -> Picture:
        """As LIBERO gives it, which is upside down."""
        self._camera.fixedcamid = self._model.camera(camera).id
        if self._model.light_castshadow.any():  # what is out of view may cast one into it
            return self._draw(side)
        corners = self._corners()
        seen = self._within(corners, _WHOLE)
        mirror = self._find_mirror()
        if mirror is None:
            return self._draw(side, seen, reflect=False)
        centre, normal, outline = mirror
        window = self._window_round(outline, margin=2 / side)
        if (window[0] >= window[1]).any():
            return self._draw(side, seen, reflect=False)
        images = corners - 2 * ((corners - centre) @ normal)[..., None] * normal
        in_mirror = self._within(corners, window) | self._within(images, window)
        faces = self._faces
        if 2 * faces[seen | in_mirror].sum() <= faces[seen].sum() + 2 * faces[in_mirror].sum():
            return self._draw(side, seen | in_mirror)
        # Cheaper: all without the reflection, and then the mirror's window alone with it.
        picture = self._draw(side, seen, reflect=False)
        (left, low), (right, high) = np.rint((window + 1) / 2 * side).astype(int)
        picture[low:high, left:right] = self._draw(side, in_mirror)[low:high, left:right]
        return picture

    def _draw(self, side: int, meshes: Mask | None = None, reflect: bool = True) -> Picture:
        mujoco = self._mujoco
        self._update_scene(self._meshes if meshes is None else meshes)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = reflect
        viewport, picture = mujoco.MjrRect(0, 0, side, side), np.empty((side, side, 3), np.uint8)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(picture, None, viewport, self._context)
        return picture

    def _update_scene(self, meshes: Mask) -> None:
        model, everything = self._model, self._mujoco.mjtCatBit.mjCAT_ALL
        groups = model.geom_group.copy()
        model.geom_group[self._meshes & ~meshes] = _HIDDEN_GROUP
        self._mujoco.mjv_updateScene(
            model, self._data, self._options, None, self._camera, everything, self._scene
        )
        model.geom_group[:] = groups

    def _corners(self) -> Vector:
        """Of each geom's bounding box, in the world: (geoms, 8, 3)."""
        boxes, turns = self._model.geom_aabb[:, None], self._data.geom_xmat.reshape(-1, 3, 3)
        local = boxes[..., :3] + _CORNERS * boxes[..., 3:]
        return np.asarray(self._data.geom_xpos[:, None] + local @ turns.transpose(0, 2, 1))

    def _find_mirror(self) -> tuple[Vector, Vector, Vector] | None:
        """A point of it, its normal and its geom's corners. MuJoCo uses the first that it meets."""
        kinds = self._mujoco.mjtGeom
        self._update_scene(np.zeros_like(self._meshes))
        for geom in self._scene.geoms[: self._scene.ngeom]:
            is_flat = geom.type in (kinds.mjGEOM_PLANE, kinds.mjGEOM_BOX)
            if is_flat and geom.reflectance > 0 and not geom.transparent:
                size, turn = geom.size.astype(float), geom.mat.reshape(3, 3).astype(float)
                if geom.type == kinds.mjGEOM_PLANE:  # a size of 0 has no end
                    size = np.array([size[0] or 1e3, size[1] or 1e3, 0])
                outline = geom.pos + (_CORNERS * size) @ turn.T
                return geom.pos + size[2] * turn[:, 2], turn[:, 2], outline
        return None

    def _project(self, points: Vector) -> tuple[Vector, Vector]:
        """Their x and y, and what to divide those by for the picture to run from -1 to 1."""
        number = self._camera.fixedcamid
        local = (points - self._data.cam_xpos[number]) @ self._data.cam_xmat[number].reshape(3, 3)
        spread = np.tan(np.radians(self._model.cam_fovy[number] / 2))
        return local[..., :2], -local[..., 2:] * spread

    def _within(self, corners: Vector, window: Vector) -> Mask:
        """All but the boxes that lie wholly beyond one edge of the window."""
        xy, reach = self._project(corners)
        beyond = (xy < window[0] * reach).all(axis=1) | (xy > window[1] * reach).all(axis=1)
        return np.asarray(~beyond.any(axis=1))

    def _window_round(self, outline: Vector, margin: float) -> Vector:
        """Empty if the outline is out of view."""
        if not self._within(outline[None], _WHOLE)[0]:
            return np.zeros((2, 2))
        xy, reach = self._project(outline)
        if (reach <= 0).any():
            return _WHOLE
        spots = xy / reach
        return np.clip([spots.min(axis=0) - margin, spots.max(axis=0) + margin], -1, 1)


@cache  # one for the process, so that freeing a scene never meets another's context
def _open_gl() -> Any:
    import mujoco

    try:
        context = mujoco.GLContext(MAX_SIDE, MAX_SIDE)
        context.make_current()
    except (ImportError, AttributeError, RuntimeError) as error:
        raise Error(f"cannot draw without a display (see MUJOCO_GL): {error}") from error
    atexit.register(context.free)  # before EGL itself is shut down
    return context
